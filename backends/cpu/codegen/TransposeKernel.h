#ifndef TERCET_BACKENDS_CPU_CODEGEN_TRANSPOSEKERNEL_H
#define TERCET_BACKENDS_CPU_CODEGEN_TRANSPOSEKERNEL_H

#include "backends/cpu/codegen/Task.h"
#include "compiler/codegen/Stage.h"

namespace tercet::cpu {

/// Builds an elementwise stage in squares of `side`, if what it reads lies
/// along another loop than its result does. Says whether it did.
bool emitTransposeKernel(Task &task, Stage stage, int64_t side);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_TRANSPOSEKERNEL_H
