#ifndef TERCET_COMPILER_CODEGEN_PLAINARITHMETIC_H
#define TERCET_COMPILER_CODEGEN_PLAINARITHMETIC_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"

namespace tercet {

/// Rewrites the arithmetic that no target has. Floats narrower than f32 are
/// then only moved and converted, and those of 8 bits or fewer only moved.
mlir::LogicalResult makeArithmeticPlain(mlir::ModuleOp module,
                                        bool convertsBFloat16);

/// Applies `patterns` to the chosen ops, and folds no others.
mlir::LogicalResult
convertOps(mlir::ModuleOp module, mlir::RewritePatternSet patterns,
           llvm::function_ref<bool(mlir::Operation *)> isChosen);

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_PLAINARITHMETIC_H
