#ifndef TERCET_BACKENDS_CPU_CODEGEN_GENERALKERNEL_H
#define TERCET_BACKENDS_CPU_CODEGEN_GENERALKERNEL_H

#include "backends/cpu/codegen/Task.h"
#include "compiler/codegen/Stage.h"

namespace tercet::cpu {

/// Builds the task of a kernel of one part, with vectors of `width` lanes.
/// Gives the name of the path that it took.
llvm::StringRef emitGeneralKernel(Task &task, const Part &part, int64_t width);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_GENERALKERNEL_H
