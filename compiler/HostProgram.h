#ifndef TERCET_COMPILER_HOSTPROGRAM_H
#define TERCET_COMPILER_HOSTPROGRAM_H

#include "compiler/ObjectCache.h"

namespace tercet {

/// Compiles the scheduled entry function, and uses `module` up. Gives a shared
/// object (runtime/abi/HostAbi.h).
mlir::FailureOr<std::string> compileHostProgram(mlir::ModuleOp module,
                                                const CompileOptions &options,
                                                ObjectCache &cache);

} // namespace tercet

#endif // TERCET_COMPILER_HOSTPROGRAM_H
