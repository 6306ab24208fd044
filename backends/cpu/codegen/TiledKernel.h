#ifndef TERCET_BACKENDS_CPU_CODEGEN_TILEDKERNEL_H
#define TERCET_BACKENDS_CPU_CODEGEN_TILEDKERNEL_H

#include "backends/cpu/codegen/MatmulScope.h"
#include "backends/cpu/codegen/Microkernel.h"

namespace tercet::cpu {

/// Builds the task of a contraction and its epilogue, and gives the
/// microkernels that it calls. The first of them reads packed panels.
llvm::SmallVector<Microkernel> emitTiledKernel(const MatmulScope &matmul);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_TILEDKERNEL_H
