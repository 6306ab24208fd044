// The scalar meaning of each elementwise op, for tensors and for regions.

#ifndef TERCET_COMPILER_FRONTEND_STABLEHLO_SCALARFUNCTIONS_H
#define TERCET_COMPILER_FRONTEND_STABLEHLO_SCALARFUNCTIONS_H

#include "compiler/frontend/stablehlo/Instruction.h"

namespace tercet::frontend::stablehlo {

using ScalarFunction = std::function<Scalar(llvm::ArrayRef<Scalar>)>;

/// Whether `readScalarFunction` knows the op of that key.
bool isElementwise(llvm::StringRef key);
/// The keys of those ops.
llvm::SmallVector<llvm::StringRef> listElementwise();

/// What an elementwise op does with one element of each operand, once their
/// types have been checked.
ScalarFunction readScalarFunction(OpReader &op);

/// A signed integer that sorts as IEEE 754's total order does. Any type but a
/// float is its own.
Scalar toTotalOrder(const Scalar &x);

} // namespace tercet::frontend::stablehlo

#endif // TERCET_COMPILER_FRONTEND_STABLEHLO_SCALARFUNCTIONS_H
