#ifndef TERCET_COMPILER_CODEGEN_NATIVE_LINK_H
#define TERCET_COMPILER_CODEGEN_NATIVE_LINK_H

#include "mlir/IR/Diagnostics.h"

#include <string>

namespace tercet {

/// Links objects into a shared object that needs only the C library.
mlir::FailureOr<std::string>
linkSharedObject(mlir::Location loc, llvm::ArrayRef<std::string> objects);

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_NATIVE_LINK_H
