#include "compiler/ir/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet {

std::optional<int64_t> ScatterOp::findUpdateDim(int64_t destinationDim) {
  ArrayRef<int64_t> dims = getUpdateDims();
  const int64_t *found = llvm::find(dims, destinationDim);
  return found == dims.end() ? std::nullopt
                             : std::optional(found - dims.begin());
}

static bool areDistinctDims(ArrayRef<int64_t> dims, int64_t rank) {
  return llvm::all_of(dims, [&](int64_t dim) {
    return dim >= 0 && dim < rank && llvm::count(dims, dim) == 1;
  });
}

static LogicalResult verifyDims(ScatterOp op) {
  int64_t updateRank = op.getUpdates().getType().getRank();
  int64_t rank = op.getType().getRank();
  if (!llvm::is_sorted(op.getBatchDims()) ||
      !areDistinctDims(op.getBatchDims(), updateRank))
    return op.emitOpError("needs batch_dims to be dimensions of the updates, "
                          "in increasing order");
  if (!areDistinctDims(op.getIndexDims(), rank))
    return op.emitOpError(
        "needs index_dims to be distinct dimensions of the destination");
  if (std::ssize(op.getUpdateDims()) != updateRank)
    return op.emitOpError(
        "needs one entry of update_dims for each dimension of the updates");
  SmallVector<int64_t> stepped(op.getUpdateDims());
  llvm::erase(stepped, -1);
  if (!areDistinctDims(stepped, rank))
    return op.emitOpError(
        "needs update_dims to be -1 or distinct dimensions of the destination");
  for (auto [dim, target] : llvm::enumerate(op.getUpdateDims())) {
    bool isBatch = llvm::is_contained(op.getBatchDims(), dim);
    if (!isBatch && target == -1)
      return op.emitOpError("has -1 in update_dims for dimension ")
             << dim << ", which is not a batch dimension";
    if (isBatch && llvm::is_contained(op.getIndexDims(), target))
      return op.emitOpError("steps batch dimension ")
             << dim << " along one of index_dims";
  }
  return success();
}

static LogicalResult verifyShapes(ScatterOp op) {
  ArrayRef<int64_t> updates = op.getUpdates().getType().getShape();
  ArrayRef<int64_t> indices = op.getIndices().getType().getShape();
  if (indices.size() != op.getBatchDims().size() + 1)
    return op.emitOpError("needs indices of rank ")
           << op.getBatchDims().size() + 1 << ", one more than batch_dims has";
  if (indices.back() != std::ssize(op.getIndexDims()))
    return op.emitOpError("needs the last size of the indices to be ")
           << op.getIndexDims().size() << ", one for each of index_dims";
  auto areStatic = [](int64_t x, int64_t y) {
    return !ShapedType::isDynamic(x) && !ShapedType::isDynamic(y);
  };
  for (auto [size, dim] : llvm::zip(indices, op.getBatchDims()))
    if (areStatic(size, updates[dim]) && size != updates[dim])
      return op.emitOpError("has ") << size << " indices for " << updates[dim]
                                    << " updates in batch dimension " << dim;
  for (auto [extent, dim] : llvm::zip(updates, op.getUpdateDims())) {
    if (dim == -1 || llvm::is_contained(op.getIndexDims(), dim))
      continue;
    int64_t size = op.getType().getDimSize(dim);
    if (areStatic(extent, size) && extent > size)
      return op.emitOpError("has updates of size ")
             << extent << " for dimension " << dim
             << " of the destination, whose size is " << size;
  }
  return success();
}

LogicalResult ScatterOp::verify() {
  if (getUpdates().getType().getElementType() != getType().getElementType())
    return emitOpError("needs updates of the destination's element type");
  return success(succeeded(verifyDims(*this)) &&
                 succeeded(verifyShapes(*this)));
}

LogicalResult ScatterOp::verifyRegions() {
  if (getCombiner().empty())
    return success();
  Block &body = getCombiner().front();
  Type element = getType().getElementType();
  if (!llvm::equal(body.getArgumentTypes(), std::array{element, element}))
    return emitOpError("needs a combiner with two arguments of type ")
           << element;
  auto yield = dyn_cast<YieldOp>(body.back());
  if (!yield || yield.getValue().getType() != element)
    return emitOpError("needs a combiner that ends with a tercet.yield of ")
           << element;
  // Nothing may fail once writing has begun.
  for (Operation &op : body.without_terminator())
    if (!isa_and_present<arith::ArithDialect, math::MathDialect>(
            op.getDialect()) ||
        llvm::any_of(op.getResultTypes(), llvm::IsaPred<ShapedType>))
      return op.emitOpError("cannot be in a combiner, which holds only arith "
                            "and math ops on scalars");
  return success();
}

} // namespace tercet
