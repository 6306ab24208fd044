#ifndef TERCET_COMPILER_FRONTEND_SIGNATURE_H
#define TERCET_COMPILER_FRONTEND_SIGNATURE_H

#include "compiler/Options.h"
#include "runtime/artifact/Contents.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tercet {

/// On an argument of the entry, a unit attribute: it is always donated to the
/// result of the same name.
inline constexpr llvm::StringLiteral kUpdatedAttr = "tercet.updated";

/// Fills in the inputs and outputs of `contents`, donations included.
mlir::LogicalResult describeSignature(mlir::func::FuncOp entry,
                                      const CompileOptions &options,
                                      artifact::Contents &contents);

} // namespace tercet

#endif // TERCET_COMPILER_FRONTEND_SIGNATURE_H
