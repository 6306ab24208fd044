#ifndef TERCET_BACKENDS_CPU_CODEGEN_TRANSPOSEKERNEL_H
#define TERCET_BACKENDS_CPU_CODEGEN_TRANSPOSEKERNEL_H

#include "backends/cpu/codegen/Task.h"
#include "compiler/codegen/TypedKernel.h"

namespace tercet::cpu {

/// Whether the kernel is an elementwise op that reads along another loop than
/// it writes, and so gains from running in squares of `side`.
bool suitsSquares(const TypedKernel &kernel, int64_t side);

void emitTransposeKernel(Task &task, Stage stage, int64_t side);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_TRANSPOSEKERNEL_H
