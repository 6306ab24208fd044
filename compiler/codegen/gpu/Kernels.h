#ifndef TERCET_COMPILER_CODEGEN_GPU_KERNELS_H
#define TERCET_COMPILER_CODEGEN_GPU_KERNELS_H

#include "compiler/codegen/gpu/Matmul.h"

namespace tercet::gpu {

/// Builds a kernel with `emitPart`, which names the path that it takes, and
/// gives those names. A chain may need none of its parts.
std::string emitKernel(Launcher &launcher,
                       llvm::function_ref<std::string()> emitPart);

/// Builds any part, without tensor cores. Gives the name of the path taken.
llvm::StringRef emitPart(Launcher &launcher);

/// Builds a matmul that suits multiply-adds: as a thin one for few lines, and
/// otherwise with `emitTiles`, which names its path.
llvm::StringRef emitMatmul(Launcher &launcher, Matmul &matmul,
                           llvm::function_ref<llvm::StringRef()> emitTiles);

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_KERNELS_H
