#ifndef TERCET_COMPILER_CODEGEN_NATIVE_ELEMENTARY_H
#define TERCET_COMPILER_CODEGEN_NATIVE_ELEMENTARY_H

#include "mlir/IR/Operation.h"

namespace tercet {

/// On a `math.exp` whose operand is never above 0, which spares it some steps.
inline constexpr llvm::StringLiteral kNotPositiveAttr = "tercet.not_positive";

/// Builds, before `op`, arithmetic that gives its result within a few ulp, and
/// calls no library, so that it runs in vectors. Null unless `op` is an f32
/// function of the `math` dialect other than `exp`, `erf` and `tanh`
/// (ExpandMath.cpp).
mlir::Value expandElementary(mlir::Operation *op);

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_NATIVE_ELEMENTARY_H
