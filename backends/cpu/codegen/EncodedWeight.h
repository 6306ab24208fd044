// Uses of a weight in the layout Words, which is decoded in registers.

#ifndef TERCET_BACKENDS_CPU_CODEGEN_ENCODEDWEIGHT_H
#define TERCET_BACKENDS_CPU_CODEGEN_ENCODEDWEIGHT_H

#include "backends/cpu/codegen/MatmulScope.h"

namespace tercet::cpu {

/// Decodes `depth` of one panel into the rows of `to`. The range starts at a
/// multiple of `Matmul::kMaxSpan`, and ends at one or at the end of k.
void decodePanel(MatmulScope &matmul, const Point &origin, Index panel,
                 Range depth, const TensorView &to);

/// Scratch for `multiplyByPanels`.
mlir::Value allocateStaging(MatmulScope &matmul);

/// Sets the rows of `c` to those of `a` times whole panels, which never leave
/// the registers. All are f32. `a` is a copy, and is spoilt. `partial` is
/// scratch for one panel of those rows.
void multiplyByPanels(MatmulScope &matmul, const Point &origin, Range panels,
                      const TensorView &a, const TensorView &c,
                      const TensorView &partial, mlir::Value staging);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_ENCODEDWEIGHT_H
