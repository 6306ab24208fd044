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
        !arith::getNeutralElement(combiner))
      return {};
    combiners.push_back(combiner);
  }
  return combiners;
}

TypedAttr getNeutralElement(Operation *combiner) {
  return arith::getNeutralElement(combiner).value_or(TypedAttr());
}

} // namespace tercet
