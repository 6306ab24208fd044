#ifndef TERCET_BACKENDS_CPU_CODEGEN_SCATTERKERNEL_H
#define TERCET_BACKENDS_CPU_CODEGEN_SCATTERKERNEL_H

#include "backends/cpu/codegen/Task.h"
#include "compiler/ir/Ops.h"

namespace tercet::cpu {

/// Compiles the kernel that ends with `op`, with vectors of `width` lanes.
void emitScatterKernel(Task &task, ScatterOp op, int64_t width);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_SCATTERKERNEL_H
