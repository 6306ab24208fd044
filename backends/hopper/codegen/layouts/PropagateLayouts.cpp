#include "backends/hopper/codegen/layouts/Passes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tercet::hopper {
#define GEN_PASS_DEF_PROPAGATELAYOUTS
#include "backends/hopper/codegen/layouts/Passes.h.inc"

namespace {

/// Adds the ops that compute `value`, operands first. Fails if one of them
/// cares for its layout.
LogicalResult collect(Value value, SetVector<Operation *> &chain) {
  Operation *op = value.getDefiningOp();
  if (!isa<TensorType>(value.getType()) || chain.contains(op))
    return success();
  if (!op || !(isa<ReadOp, tensor::SplatOp>(op) ||
               OpTrait::hasElementwiseMappableTraits(op)))
    return failure();
  for (Value operand : op->getOperands())
    if (failed(collect(operand, chain)))
      return failure();
  chain.insert(op);
  return success();
}

void propagate(ConvertLayoutOp conversion) {
  // The sums of one WGMMA are already in the layout of another's operand.
  if (conversion.getSource().getType() == conversion.getType())
    return IRRewriter(conversion).replaceOp(conversion, conversion.getSource());
  SetVector<Operation *> chain;
  if (failed(collect(conversion.getSource(), chain)))
    return;
  // Other users keep the old layout.
  IRMapping mapping;
  for (Operation *op : chain)
    for (Value result : OpBuilder(op).clone(*op, mapping)->getResults())
      result.setType(cast<RankedTensorType>(result.getType())
                         .cloneWithEncoding(LayoutAttr::of(conversion)));
  conversion.replaceAllUsesWith(mapping.lookup(conversion.getSource()));
  conversion.erase();
  for (Operation *op : llvm::reverse(chain))
    if (op->use_empty())
      op->erase();
}

struct PropagateLayouts : impl::PropagateLayoutsBase<PropagateLayouts> {
  void runOnOperation() override { getOperation().walk(propagate); }
};

} // namespace
} // namespace tercet::hopper
