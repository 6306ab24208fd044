#ifndef TERCET_BACKENDS_CPU_CODEGEN_MASKEDSTORES_H
#define TERCET_BACKENDS_CPU_CODEGEN_MASKEDSTORES_H

#include "mlir/IR/BuiltinOps.h"

namespace tercet::cpu {

/// Stores plainly wherever a mask turns out to have every lane on. Before
/// AVX-512, a masked store takes as long as twenty plain ones on AMD's CPUs.
void avoidMaskedStores(mlir::ModuleOp module);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_MASKEDSTORES_H
