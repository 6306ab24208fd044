#ifndef TERCET_COMPILER_IR_COMBINERS_H
#define TERCET_COMPILER_IR_COMBINERS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tercet {

/// For each result of a reduction, the op that folds a term into it. Empty
/// unless terms may be folded in any order.
llvm::SmallVector<mlir::Operation *> findCombiners(mlir::linalg::GenericOp op);

mlir::TypedAttr getNeutralElement(mlir::Operation *combiner);

} // namespace tercet

#endif // TERCET_COMPILER_IR_COMBINERS_H
