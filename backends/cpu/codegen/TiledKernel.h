#ifndef TERCET_BACKENDS_CPU_CODEGEN_TILEDKERNEL_H
#define TERCET_BACKENDS_CPU_CODEGEN_TILEDKERNEL_H

#include "backends/cpu/codegen/Matmul.h"
#include "backends/cpu/codegen/Strip.h"
#include "backends/cpu/codegen/Target.h"
#include "backends/cpu/codegen/Task.h"

namespace tercet::cpu {

/// Builds the task of a contraction and its epilogue, and gives the strip
/// functions that it calls. The first of them reads packed panels.
llvm::SmallVector<Strip> emitTiledKernel(Task &task, const Matmul &matmul,
                                         const Target &target);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_TILEDKERNEL_H
