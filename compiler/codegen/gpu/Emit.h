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

/// Builds a matmul for each of one or two `sizes`, from the least. A launch
/// takes the second if it has enough tiles of `side` to fill the GPU.
void emitForTileCount(Launcher &launcher, const Matmul &matmul,
                      llvm::ArrayRef<int64_t> sizes, int64_t side,
                      llvm::function_ref<void(int64_t size)> emit);

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_EMIT_H
