#include "compiler/graph/Passes.h"
#include "compiler/ir/Generics.h"
#include "compiler/ir/Sizes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_WIDENSCATTERWINDOWS
#include "compiler/graph/Passes.h.inc"

namespace {

/// Adds a last dimension of size 1.
Value addDepth(Builder &b, Value indices) {
  auto type = cast<RankedTensorType>(indices.getType());
  SmallVector<ReassociationIndices> groups;
  for (int64_t dim = 0; dim < type.getRank(); ++dim)
    groups.push_back({dim});
  if (!groups.empty())
    groups.back().push_back(type.getRank());
  SmallVector<int64_t> shape(type.getShape());
  shape.push_back(1);
  return b.create<tensor::ExpandShapeOp>(type.clone(shape), indices, groups);
}

void widen(ScatterOp op) {
  auto reshape = op.getIndices().getDefiningOp<tensor::ExpandShapeOp>();
  if (!reshape || op.getIndexDims().size() != 1 ||
      reshape.getSrcType().getShape() !=
          reshape.getResultType().getShape().drop_back() ||
      !llvm::all_of(reshape.getReassociationIndices(),
                    [&](const ReassociationIndices &group) {
                      return group.size() == 1 ||
                             group.back() == reshape.getSrcType().getRank();
                    }))
    return;
  auto broadcast = reshape.getSrc().getDefiningOp<linalg::GenericOp>();
  if (!broadcast || !isCopy(broadcast))
    return;
  AffineMap map = broadcast.getIndexingMapsArray().front();
  SmallVector<int64_t> batchDims;
  SmallVector<AffineExpr> kept;
  for (auto [loop, dim] : llvm::enumerate(op.getBatchDims())) {
    if (map.isFunctionOfDim(loop)) {
      batchDims.push_back(dim);
      kept.push_back(getAffineDimExpr(loop, op.getContext()));
      continue;
    }
    // Indices that may be broadcast to nothing must not come to be checked.
    if (op.getUpdateDims()[dim] == -1 ||
        reshape.getSrcType().getDimSize(loop) <= 0)
      return;
  }
  if (!llvm::equal(kept, map.getResults()))
    return;
  Builder b(op.getLoc(), op);
  op.getIndicesMutable().set(addDepth(b, broadcast.getInputs().front()));
  op.setBatchDims(batchDims);
}

struct WidenScatterWindows
    : impl::WidenScatterWindowsBase<WidenScatterWindows> {
  void runOnOperation() override { getOperation().walk(widen); }
};

} // namespace
} // namespace tercet
