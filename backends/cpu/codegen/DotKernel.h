#ifndef TERCET_BACKENDS_CPU_CODEGEN_DOTKERNEL_H
#define TERCET_BACKENDS_CPU_CODEGEN_DOTKERNEL_H

#include "backends/cpu/codegen/MatmulScope.h"

namespace tercet::cpu {

/// Builds the task of a matmul whose weight has the layout Dots.
void emitDotKernel(MatmulScope &matmul, const Target &target);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_DOTKERNEL_H
