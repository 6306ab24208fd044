#ifndef TERCET_BACKENDS_VULKAN_CODEGEN_LOWERING_H
#define TERCET_BACKENDS_VULKAN_CODEGEN_LOWERING_H

#include "backends/vulkan/codegen/Profile.h"
#include "compiler/Options.h"

#include "mlir/IR/BuiltinOps.h"

namespace tercet::vulkan {

struct Shader {
  llvm::SmallVector<uint32_t> spirv;
  /// What it needs of the device, but for cooperative matrices.
  Features features;
};

/// Compiles an entry's module, and dumps it under its name. Safe to call from
/// several threads.
mlir::FailureOr<Shader> compileEntry(mlir::ModuleOp module,
                                     const Profile &profile,
                                     const CompileOptions &options);

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_CODEGEN_LOWERING_H
