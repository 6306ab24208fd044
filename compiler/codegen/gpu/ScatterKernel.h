#ifndef TERCET_COMPILER_CODEGEN_GPU_SCATTERKERNEL_H
#define TERCET_COMPILER_CODEGEN_GPU_SCATTERKERNEL_H

#include "compiler/codegen/gpu/Launcher.h"

namespace tercet::gpu {

/// Gives the name of the path taken.
llvm::StringRef emitScatter(Launcher &launcher, ScatterOp op);

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_SCATTERKERNEL_H
