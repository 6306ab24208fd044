#ifndef TERCET_BACKENDS_CPU_CODEGEN_EMIT_H
#define TERCET_BACKENDS_CPU_CODEGEN_EMIT_H

#include "backends/cpu/codegen/Microkernel.h"
#include "backends/cpu/codegen/Target.h"
#include "backends/cpu/codegen/Task.h"
#include "compiler/Options.h"
#include "compiler/codegen/Configuration.h"
#include "compiler/codegen/TypedKernel.h"
#include "compiler/weights/Packing.h"

namespace tercet::cpu {

struct EmittedTask {
  /// As in `EmittedKernel`.
  std::string path;
  Packings packings = {};
  /// Those that it calls.
  llvm::SmallVector<Microkernel> microkernels = {};
};

/// Builds `task` as a configuration (Choose.h) says.
EmittedTask emitTask(Task &task, const TypedKernel &kernel,
                     const Target &target, const CompileOptions &options,
                     const ConfigurationReader &reader);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_EMIT_H
