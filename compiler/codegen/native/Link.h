#ifndef TERCET_COMPILER_CODEGEN_NATIVE_LINK_H
#define TERCET_COMPILER_CODEGEN_NATIVE_LINK_H

#include "mlir/IR/Diagnostics.h"

#include <string>

namespace tercet {

/// A further name to export a function under.
struct Alias {
  std::string name;
  std::string function;
};

/// Links objects into a shared object that needs only the C library.
mlir::FailureOr<std::string>
linkSharedObject(mlir::Location loc, llvm::ArrayRef<std::string> objects,
                 llvm::ArrayRef<Alias> aliases = {});

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_NATIVE_LINK_H
