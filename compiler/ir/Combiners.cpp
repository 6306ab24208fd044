#include "compiler/ir/Combiners.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tercet {

SmallVector<Operation *> findCombiners(linalg::GenericOp op) {
  SmallVector<Operation *> combiners;
  for (auto [accumulator, next] :
       llvm::zip(op.getRegionOutputArgs(),
                 op.getBody()->getTerminator()->getOperands())) {
    Operation *combiner = next.getDefiningOp();
    if (!accumulator.hasOneUse() || *accumulator.user_begin() != combiner ||
        !next.hasOneUse() || next.getType().isIndex() ||
        !getNeutralElement(combiner))
      return {};
    combiners.push_back(combiner);
  }
  return combiners;
}

TypedAttr getNeutralElement(Operation *combiner) {
  if (auto type = dyn_cast<FloatType>(combiner->getResult(0).getType())) {
    // Most of these lack an infinity or a zero.
    if (type.getWidth() <= 8)
      return {};
    // Upstream gives +0, which would turn a sum of -0 into +0.
    if (isa<arith::AddFOp>(combiner))
      return FloatAttr::get(type, -0.0);
  }
  return arith::getNeutralElement(combiner).value_or(TypedAttr());
}

} // namespace tercet
