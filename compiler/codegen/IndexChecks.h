#ifndef TERCET_COMPILER_CODEGEN_INDEXCHECKS_H
#define TERCET_COMPILER_CODEGEN_INDEXCHECKS_H

#include "compiler/ir/Index.h"
#include "compiler/ir/Ops.h"

#include "mlir/IR/PatternMatch.h"

namespace tercet {

/// Replaces `op` with arithmetic and a `tercet.require`.
inline void expandIndexCheck(CheckIndexOp op) {
  Builder b(op.getLoc(), op);
  Index index(b, mlir::Value(op.getIndex()));
  if (op.getWrap())
    index = (index + mlir::Value(op.getSize())).onlyIf(index < 0, index);
  b.create<RequireOp>(index.isBelow(mlir::Value(op.getSize())),
                      CheckIndexOp::kMessage, op.getOperands());
  mlir::IRRewriter(b).replaceOp(op, mlir::Value(index));
}

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_INDEXCHECKS_H
