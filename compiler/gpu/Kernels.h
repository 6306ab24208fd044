#ifndef TERCET_COMPILER_GPU_KERNELS_H
#define TERCET_COMPILER_GPU_KERNELS_H

#include "compiler/gpu/Launcher.h"

namespace tercet::gpu {

/// Builds any kernel, without tensor cores. Gives the name of the path taken.
llvm::StringRef emitKernel(Launcher &launcher);

} // namespace tercet::gpu

#endif // TERCET_COMPILER_GPU_KERNELS_H
