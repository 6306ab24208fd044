#ifndef TERCET_COMPILER_HOSTPROGRAM_H
#define TERCET_COMPILER_HOSTPROGRAM_H

#include "compiler/Jobs.h"

namespace tercet {

/// Lowers the scheduled entry function to calls of the runtime, and drops the
/// rest of `module`. The job compiles it to one shared object
/// (runtime/abi/HostAbi.h), which goes to `objects`.
mlir::FailureOr<Job> prepareHostProgram(mlir::ModuleOp module,
                                        const CompileOptions &options,
                                        Objects &objects);

} // namespace tercet

#endif // TERCET_COMPILER_HOSTPROGRAM_H
