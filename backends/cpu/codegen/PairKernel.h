#ifndef TERCET_BACKENDS_CPU_CODEGEN_PAIRKERNEL_H
#define TERCET_BACKENDS_CPU_CODEGEN_PAIRKERNEL_H

#include "backends/cpu/codegen/Pairs.h"

namespace tercet::cpu {

/// Builds the task of a matmul of many rows on its unit of bf16.
void emitPairKernel(MatmulScope &operands, const Target &target);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_PAIRKERNEL_H
