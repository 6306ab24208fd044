// The compiler's side of `tercet tune`.
//
// A kernel's tuning key is a hash of its IR and of the target, so that a tuning
// file applies to every model and every build that has the same kernel.

#ifndef TERCET_COMPILER_TUNING_H
#define TERCET_COMPILER_TUNING_H

#include "compiler/Backend.h"

namespace tercet {

/// Variations are numbered from 1. Each gives one setting of `chosen` another
/// value that the emitter allows, and fits the other settings to that. Gives
/// `chosen` if there are fewer variations.
Configuration vary(const CodeGenerator &generator, mlir::func::FuncOp kernel,
                   const Configuration &chosen, int variation);

/// `keys` are those of each executable's kernels in turn. Writes them to
/// `options.keysPath`, and warns of entries of `options.tuning` that have none.
mlir::LogicalResult reportTuningKeys(mlir::MLIRContext &context,
                                     llvm::ArrayRef<std::string> keys,
                                     const CompileOptions &options);

} // namespace tercet

#endif // TERCET_COMPILER_TUNING_H
