// Contractions that tensor cores cannot take, through tiles in shared memory.

#ifndef TERCET_COMPILER_GPU_FMAKERNEL_H
#define TERCET_COMPILER_GPU_FMAKERNEL_H

#include "compiler/gpu/Matmul.h"

namespace tercet::gpu {

bool suitsFma(const Matmul &matmul);
void emitFma(Launcher &launcher, Matmul &matmul);

} // namespace tercet::gpu

#endif // TERCET_COMPILER_GPU_FMAKERNEL_H
