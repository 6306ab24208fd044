#ifndef TERCET_BACKENDS_CPU_CODEGEN_GENERALKERNEL_H
#define TERCET_BACKENDS_CPU_CODEGEN_GENERALKERNEL_H

#include "backends/cpu/codegen/Task.h"

namespace tercet::cpu {

/// Builds the task of any kernel, with vectors of `width` lanes. Gives the name
/// of the path that it took.
llvm::StringRef emitGeneralKernel(Task &task, mlir::func::FuncOp kernel,
                                  int64_t width);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_GENERALKERNEL_H
