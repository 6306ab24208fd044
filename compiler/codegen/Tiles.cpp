#include "compiler/codegen/Tiles.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet {
namespace {

/// Where the parts of a tile lie in it.
struct Blocks {
  explicit Blocks(const Tile &tile) {
    auto vector = dyn_cast<VectorType>(tile.parts.front().getType());
    part = {vector ? vector.getNumElements() : 1};
    whole = {part[0] * static_cast<int64_t>(tile.parts.size()) /
             tile.rows.value_or(1)};
    if (tile.rows) {
      part.insert(part.begin(), 1);
      whole.insert(whole.begin(), *tile.rows);
    }
    strides.assign(part.size(), 1);
  }

  StaticTileOffsetRange getOffsets() const { return {whole, part}; }

  SmallVector<int64_t> part;
  SmallVector<int64_t> whole;
  SmallVector<int64_t> strides;
};

Value join(Builder &b, const Tile &tile) {
  Blocks blocks(tile);
  Type element = getElementTypeOrSelf(tile.parts.front());
  Value whole = b.create<arith::ConstantOp>(
      b.getZeroAttr(VectorType::get(blocks.whole, element)));
  const Value *part = tile.parts.begin();
  for (SmallVector<int64_t> offsets : blocks.getOffsets())
    whole = b.create<vector::InsertStridedSliceOp>(
        b.create<vector::BroadcastOp>(VectorType::get(blocks.part, element),
                                      *part++),
        whole, offsets, blocks.strides);
  return whole;
}

} // namespace

Values applyTile(Builder &b, TileDescriptor descriptor, ArrayRef<Tile> inputs,
                 const Tile &accumulator) {
  Values joined;
  SmallVector<Attribute> perms;
  for (const Tile &input : inputs) {
    joined.push_back(join(b, input));
    perms.push_back(b.getI64ArrayAttr(
        llvm::to_vector(llvm::seq<int64_t>(input.rows ? 2 : 1))));
  }
  Value before = join(b, accumulator);
  Value after = b.create<TileOp>(before.getType(), descriptor, joined, before,
                                 b.getArrayAttr(perms));
  Blocks blocks(accumulator);
  Values parts;
  for (SmallVector<int64_t> offsets : blocks.getOffsets()) {
    Value part = b.create<vector::ExtractStridedSliceOp>(
        after, offsets, blocks.part, blocks.strides);
    parts.push_back(accumulator.rows ? b.create<vector::ExtractOp>(part, 0)
                                     : part);
  }
  return parts;
}

} // namespace tercet
