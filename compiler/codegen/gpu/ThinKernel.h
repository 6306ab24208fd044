// Matmuls with so few lines on one side that their time goes into reading the
// other. That one goes straight to registers, and is decoded there.

#ifndef TERCET_COMPILER_CODEGEN_GPU_THINKERNEL_H
#define TERCET_COMPILER_CODEGEN_GPU_THINKERNEL_H

#include "compiler/codegen/gpu/Matvec.h"

namespace tercet::gpu {

void emitThin(Launcher &launcher, Matmul &matmul, int thinSide);

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_THINKERNEL_H
