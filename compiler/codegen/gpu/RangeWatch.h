#ifndef TERCET_COMPILER_CODEGEN_GPU_RANGEWATCH_H
#define TERCET_COMPILER_CODEGEN_GPU_RANGEWATCH_H

#include "compiler/codegen/gpu/Matmul.h"

namespace tercet::gpu {

/// The fast way to a sum of products may flush subnormal numbers, or scale late
/// and so overflow or underflow early. Neither matters unless a factor is
/// extreme. A block watches all that it multiplies, and where one might matter,
/// it works that sum out again, term by term as the program has it.
class RangeWatch {
public:
  RangeWatch(Launcher &launcher, Matmul &matmul, bool scalesLate);

  /// Whether `value` of the contraction's body is never extreme.
  static bool isModerate(mlir::Value value);

  // For a body.

  /// The state that a thread carries, which is empty if nothing can matter.
  Values start();
  Values observe(mlir::ValueRange state, mlir::ValueRange factors);
  /// Pools the block's states, as `Launcher::combineFlags` does.
  void conclude(mlir::ValueRange state, int64_t sharedOffset);
  /// `sum`, or a better one, for a point that lacks only k.
  mlir::Value repair(mlir::Value sum, const Point &point);

  /// Whether any sum of the block may be in doubt.
  mlir::Value hasDoubts;

private:
  uint64_t encode(int exponent) const;

  Launcher &launcher;
  Builder &b;
  Matmul &matmul;
  bool flushes = false;
  bool scalesLate;
  mlir::Value hasTiny, hasHuge;
};

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_RANGEWATCH_H
