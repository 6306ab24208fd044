#ifndef TERCET_BACKENDS_CPU_CODEGEN_CHAINKERNEL_H
#define TERCET_BACKENDS_CPU_CODEGEN_CHAINKERNEL_H

#include "backends/cpu/codegen/Strip.h"
#include "backends/cpu/codegen/Target.h"
#include "backends/cpu/codegen/Task.h"
#include "compiler/codegen/Stage.h"

namespace tercet::cpu {

/// Builds the task of a chain, whose rows run in vectors of `width` lanes.
/// Gives the strip functions that it calls.
llvm::SmallVector<Strip> emitChainKernel(Task &task, llvm::ArrayRef<Part> parts,
                                         const Target &target, int64_t width);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_CHAINKERNEL_H
