#ifndef TERCET_BACKENDS_CPU_CODEGEN_SMALLWEIGHTS_H
#define TERCET_BACKENDS_CPU_CODEGEN_SMALLWEIGHTS_H

#include "backends/cpu/codegen/DotOperands.h"

namespace tercet::cpu {

/// Finds the parts of a panel of signed bytes whose products with any unsigned
/// bytes can be added four at a time in 16 bits, as `dot`'s form `small` does.
/// That saves a quarter of the multiplications. Trained weights are mostly far
/// smaller than their largest, so nearly all parts qualify. Each is
/// `Matmul::kMaxSpan` rows.
class SmallWeights {
public:
  /// Not for use inside a loop.
  SmallWeights(DotOperands &operands, int64_t lanes);

  /// For the panel at `start`, which `rows` rows of A will meet. With few rows
  /// it finds none.
  void find(Index start, Index rows);
  /// Whether the part from row `k` on is one.
  mlir::Value includes(Index k);

private:
  mlir::Value test(Index row);

  DotOperands &operands;
  Builder &b;
  int64_t lanes;
  mlir::Value flags;
};

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_SMALLWEIGHTS_H
