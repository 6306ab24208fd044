// Other dialects' scatters, as `tercet.scatter`.

#include "compiler/frontend/mlir/Lowerings.h"
#include "compiler/ir/Ops.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"

using namespace mlir;

namespace tercet {
namespace {

using Dims = SmallVector<int64_t>;

LogicalResult lowerTensorScatter(tensor::ScatterOp op,
                                 PatternRewriter &rewriter) {
  int64_t batchRank = op.getIndicesType().getRank() - 1;
  int64_t rank = op.getDestType().getRank();
  bool keepsUnits = op.getSourceType().getRank() == batchRank + rank;
  Dims updateDims(batchRank, -1);
  for (int64_t dim = 0; dim < rank; ++dim)
    if (keepsUnits || !llvm::is_contained(op.getScatterDims(), dim))
      updateDims.push_back(dim);
  // The op must always say `unique`, so that is no sign that its author has
  // made sure of it.
  auto scatter = rewriter.create<ScatterOp>(
      op.getLoc(), op.getDestType(), op.getSource(), op.getDest(),
      op.getIndices(), llvm::to_vector(llvm::seq(batchRank)),
      op.getScatterDims(), updateDims);
  rewriter.replaceOp(op, rewriter.createOrFold<tensor::CastOp>(
                             op.getLoc(), op.getType(), scatter));
  return success();
}

/// `values[n, indices[n, w], c] = input[n, w, c]`
LogicalResult lowerTosaScatter(tosa::ScatterOp op, PatternRewriter &rewriter) {
  if (!llvm::all_of(op->getOperandTypes(), llvm::IsaPred<RankedTensorType>))
    return failure();
  Location location = op.getLoc();
  auto type = cast<RankedTensorType>(op.getIndices().getType());
  Value indices = rewriter.create<tensor::ExpandShapeOp>(
      location, type.clone({type.getDimSize(0), type.getDimSize(1), 1}),
      op.getIndices(), ArrayRef<ReassociationIndices>{{0}, {1, 2}});
  for (int64_t dim : {0, 2}) {
    auto sizeOf = [&](Value tensor) {
      return rewriter.createOrFold<tensor::DimOp>(location, tensor, dim);
    };
    SmallVector<Value> sizes = {sizeOf(op.getInput()),
                                sizeOf(op.getValuesIn())};
    rewriter.create<RequireOp>(
        location,
        rewriter.createOrFold<arith::CmpIOp>(location, arith::CmpIPredicate::eq,
                                             sizes[0], sizes[1]),
        "the input has size {} where the values have size {}", sizes);
  }
  auto scatter = rewriter.create<ScatterOp>(
      location, op.getValuesIn().getType(), op.getInput(), op.getValuesIn(),
      indices, Dims{0, 1}, Dims{1}, Dims{0, -1, 2});
  rewriter.replaceOp(op, rewriter.createOrFold<tensor::CastOp>(
                             location, op.getType(), scatter));
  return success();
}

} // namespace

void populateScatterPatterns(RewritePatternSet &patterns) {
  patterns.add(lowerTensorScatter).add(lowerTosaScatter);
}

} // namespace tercet
