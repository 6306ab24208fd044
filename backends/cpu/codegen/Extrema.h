#ifndef TERCET_BACKENDS_CPU_CODEGEN_EXTREMA_H
#define TERCET_BACKENDS_CPU_CODEGEN_EXTREMA_H

#include "mlir/IR/BuiltinOps.h"

namespace tercet::cpu {

/// Rewrites `arith.maximumf` and `minimumf` as a shorter chain than
/// LLVM gives them on x86, which a reduction waits for at each step.
void shortenExtrema(mlir::ModuleOp module);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_EXTREMA_H
