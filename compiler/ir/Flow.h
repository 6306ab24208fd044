#ifndef TERCET_COMPILER_IR_FLOW_H
#define TERCET_COMPILER_IR_FLOW_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tercet {

/// The block arguments and results that an operand of control flow may become.
inline llvm::SmallVector<mlir::Value, 2> getReceivers(mlir::OpOperand &use) {
  namespace scf = mlir::scf;
  mlir::Operation *op = use.getOwner();
  unsigned position = use.getOperandNumber();
  if (llvm::isa<scf::YieldOp>(op))
    op = op->getParentOp();
  else if (auto loop = llvm::dyn_cast<scf::ForOp>(op))
    position -= loop.getNumControlOperands();
  else if (llvm::isa<scf::ConditionOp>(op))
    return {llvm::cast<scf::WhileOp>(op->getParentOp())
                .getAfterArguments()[position - 1],
            op->getParentOp()->getResult(position - 1)};

  if (auto loop = llvm::dyn_cast<scf::ForOp>(op))
    return {loop.getRegionIterArg(position), loop.getResult(position)};
  if (auto loop = llvm::dyn_cast<scf::WhileOp>(op))
    return {loop.getBeforeArguments()[position]};
  if (llvm::isa<scf::IfOp>(op))
    return {op->getResult(position)};
  return {};
}

} // namespace tercet

#endif // TERCET_COMPILER_IR_FLOW_H
