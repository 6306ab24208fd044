#ifndef TERCET_COMPILER_CODEGEN_GPU_EMIT_H
#define TERCET_COMPILER_CODEGEN_GPU_EMIT_H

#include "compiler/codegen/gpu/Choose.h"

namespace tercet::gpu {

/// Builds a kernel's launches as a configuration (Choose.h) says, and describes
/// them for people to read.
std::string emitKernel(Launcher &launcher, const TypedKernel &kernel,
                       const TensorCores &cores,
                       const ConfigurationReader &reader);

/// Builds a matmul with `emitTiles`, and as a thin one for launches with few
/// lines on the side that the setting `thin` gives.
void emitUnlessThin(Launcher &launcher, Matmul &matmul,
                    const ConfigurationReader &reader,
                    llvm::function_ref<void()> emitTiles);

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_EMIT_H
