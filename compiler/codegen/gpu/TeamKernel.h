// Kernels in which the threads of a block share a reduction.

#ifndef TERCET_COMPILER_CODEGEN_GPU_TEAMKERNEL_H
#define TERCET_COMPILER_CODEGEN_GPU_TEAMKERNEL_H

#include "compiler/codegen/gpu/Team.h"

namespace tercet::gpu {

/// Whether the terms of one result lie closer together than those of the next.
bool reducesRows(const StageShape &shape);

/// A block runs all the stages on one point of the first `rowRank` loops.
void emitRows(Launcher &launcher, llvm::MutableArrayRef<StageShape> shapes,
              unsigned rowRank);

/// Each lane of a block has its own result, and the warps divide the terms.
void emitColumns(Launcher &launcher, StageShape &shape);

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_TEAMKERNEL_H
