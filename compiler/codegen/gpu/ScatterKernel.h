#ifndef TERCET_COMPILER_CODEGEN_GPU_SCATTERKERNEL_H
#define TERCET_COMPILER_CODEGEN_GPU_SCATTERKERNEL_H

#include "compiler/codegen/gpu/Launcher.h"

namespace tercet::gpu {

/// Whether it needs neither a sort nor a launch for its checks, if each dynamic
/// size of its updates is 1.
bool canScatterInBlock(Launcher &launcher, ScatterOp op);

/// Gives the name of the path taken.
llvm::StringRef emitScatter(Launcher &launcher, ScatterOp op);

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_SCATTERKERNEL_H
