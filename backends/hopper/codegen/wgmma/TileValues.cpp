#include "backends/hopper/codegen/wgmma/TileValues.h"

using namespace mlir;

namespace tercet::hopper {

TileValues::TileValues(Builder &b, const Tiling &tiling, const Ring &ring,
                       const gpu::Point &origin, int side,
                       const Distribution &distribution)
    : b(b), tiling(tiling), ring(ring), origin(origin), side(side),
      layout(LayoutAttr::of(b.getContext(), distribution.places,
                            distribution.threads)) {}

RankedTensorType TileValues::getType(Type element) const {
  return RankedTensorType::get({tiling.feeds[side].lines, tiling.depth},
                               element, layout);
}

const Feed *TileValues::findFeed(OpOperand *input) const {
  for (const Feed &feed : tiling.feeds)
    if (feed.side == side && feed.input == input)
      return &feed;
  return nullptr;
}

void TileValues::prepare(Value value) {
  SetVector<Value> parts;
  parts.insert(value);
  for (size_t next = 0; next < parts.size(); ++next) {
    Value part = parts[next];
    if (llvm::none_of(findInputs(part),
                      [&](OpOperand *input) { return findFeed(input); }))
      get(part);
    else if (Operation *op = part.getDefiningOp())
      parts.insert_range(op->getOperands());
  }
}

TileValues TileValues::enterStage(Bits address) const {
  TileValues copy = *this;
  copy.stage = address;
  return copy;
}

Value TileValues::read(OpOperand *input, Type element) {
  if (const Feed *feed = findFeed(input))
    return b.create<ReadOp>(getType(element), Bits(b, stage) + feed->start,
                            feed->bits, feed->slots.getBases());
  int64_t position =
      llvm::find(tiling.rowValues, input) - tiling.rowValues.begin();
  gpu::LinearMap slots = gpu::LinearMap::strided(tiling.depth, 0)
                             .then(gpu::LinearMap::strided(tiling.rows, 1));
  return b.create<ReadOp>(
      getType(element),
      ring.getAddress(tiling.getRowValuesStart() + position * tiling.rows * 4),
      32, slots.getBases());
}

Value TileValues::get(Value value) {
  if (Value found = built.lookup(value))
    return found;
  SmallVector<OpOperand *> inputs = findInputs(value);
  Operation *op = value.getDefiningOp();
  Value tile;
  if (llvm::none_of(inputs, [&](OpOperand *input) {
        return findFeed(input) ||
               (side == kA && llvm::is_contained(tiling.rowValues, input));
      })) {
    tile = b.create<tensor::SplatOp>(
        getType(value.getType()),
        tiling.matmul.evaluate(LaneBuilder(b, 1), value, origin), ValueRange());
  } else if (!op) {
    tile = read(inputs.front(), value.getType());
  } else {
    Values operands = llvm::map_to_vector(
        op->getOperands(), [&](Value operand) { return get(operand); });
    Operation *clone = b.clone(*op);
    clone->setOperands(operands);
    for (Value result : clone->getResults())
      result.setType(getType(result.getType()));
    tile = clone->getResult(cast<OpResult>(value).getResultNumber());
  }
  return built[value] = tile;
}

Value TileValues::extract(Value tile, int64_t line, int64_t k) const {
  return b.create<ExtractOp>(
      getElementTypeOrSelf(tile), tile,
      layout.getPlaceMap().solve(line * tiling.depth + k).value());
}

} // namespace tercet::hopper
