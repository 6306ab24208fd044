#include "compiler/devices/ScatterPiece.h"

#include "compiler/ir/Placement.h"
#include "compiler/ir/Sizes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet {

bool canCut(ScatterOp op, unsigned dimension) {
  auto hasWindow = [&](int64_t each) {
    return op.findUpdateDim(each).has_value();
  };
  return llvm::is_contained(op.getIndexDims(), dimension)
             ? llvm::none_of(op.getIndexDims(), hasWindow)
             : hasWindow(dimension);
}

/// Gives indices into the piece, which are out of its range for other pieces'.
static Value localize(Builder &b, ScatterOp op, Value indices, const Box &whole,
                      const Box &box) {
  auto type = cast<RankedTensorType>(indices.getType());
  Value empty =
      createEmpty(b, type.clone(b.getI64Type()), getSizes(b, indices));
  return mapElements(b, empty, indices, [&](ValueRange elements) -> Value {
    Index component(b, Value(b.create<linalg::IndexOp>(type.getRank() - 1)));
    Index size(b, 0), start(b, 0), length(b, 0);
    for (auto [position, dimension] : llvm::enumerate(op.getIndexDims())) {
      Value isThis = position == 0
                         ? flag(b, true)
                         : component.equals(static_cast<int64_t>(position));
      size = whole[dimension].size.onlyIf(isThis, size);
      start = box[dimension].start.onlyIf(isThis, start);
      length = box[dimension].size.onlyIf(isThis, length);
    }
    Index index(
        b, type.getElementType().isIndex()
               ? elements[0]
               : b.create<arith::IndexCastOp>(b.getIndexType(), elements[0]));
    if (op.getDropOutOfRange())
      index = (index + size).onlyIf(index < 0, index);
    else
      index = Index(b, Value(b.create<CheckIndexOp>(index, size, true)));
    Index local = index - start;
    return b.create<arith::IndexCastOp>(
        b.getI64Type(), Value(local.onlyIf(local.isBelow(length), length)));
  });
}

Value buildPiece(Pieces &pieces, ScatterOp op, const Box &box, int64_t device) {
  Builder &b = pieces.b;
  PinScope scope(b, device);
  Box whole = getWholeBox(b, op.getDestination());
  Box updates = getWholeBox(b, op.getUpdates());
  Box indices = getWholeBox(b, op.getIndices());
  bool cutsIndexDims = false;
  for (auto [dimension, range] : llvm::enumerate(box)) {
    if (range.isSame(whole[dimension]))
      continue;
    std::optional<int64_t> along =
        op.findUpdateDim(static_cast<int64_t>(dimension));
    cutsIndexDims |= !along;
    if (!along)
      continue;
    // Updates may be smaller than the destination.
    Index extent = updates[*along].size;
    updates[*along] =
        extent.getFoldResult() == whole[dimension].size.getFoldResult()
            ? range
            : Range::clamp(range.start, range.start + range.size, extent);
    for (auto [batch, part] : llvm::zip(op.getBatchDims(), indices))
      if (batch == *along)
        part = updates[*along];
  }

  Values operands = {pieces.fetch(op.getUpdates(), updates, device),
                     pieces.fetch(op.getDestination(), box, device),
                     pieces.fetch(op.getIndices(), indices, device)};
  if (cutsIndexDims)
    operands.back() = localize(b, op, operands.back(), whole, box);
  auto piece = cast<ScatterOp>(b.clone(*op));
  piece->setOperands(operands);
  piece.getResult().setType(piece.getDestination().getType());
  if (cutsIndexDims) {
    piece.setDropOutOfRange(true);
    // The updates of all other pieces now have one index.
    piece.setUniqueIndices(false);
  }
  ShardGrid::remove(piece);
  pin(piece, device);
  if (!op.getDropOutOfRange())
    b.create<KeepOp>(piece);
  return piece;
}

} // namespace tercet
