#ifndef TERCET_BACKENDS_CPU_CODEGEN_REQUANTIZING_H
#define TERCET_BACKENDS_CPU_CODEGEN_REQUANTIZING_H

#include "mlir/IR/BuiltinOps.h"

namespace tercet::cpu {

/// Where a float is converted to a byte and back, as between two quantised ops
/// of one epilogue, keeps it in 32 bits. Packing lanes and spreading them again
/// takes longer than all the arithmetic.
void skipNarrowing(mlir::ModuleOp module);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_REQUANTIZING_H
