#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_NVPTX_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_NVPTX_H

#include "compiler/Options.h"

#include "mlir/IR/BuiltinOps.h"

namespace tercet::hopper {

/// Compiles a module of the LLVM and NVVM dialects for sm_90a, with libdevice
/// in place of the C library. It is dumped under the module's name. Safe to
/// call from several threads.
mlir::FailureOr<std::string> compileToPtx(mlir::ModuleOp module,
                                          const CompileOptions &options);

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_NVPTX_H
