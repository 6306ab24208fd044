// Blocks, bands and splits are sized for large problems, so a test of small
// ones never sees a second block. Each such size is therefore a `Threshold`,
// which the fuzzer can shrink for one compilation.

#ifndef TERCET_COMPILER_IR_THRESHOLD_H
#define TERCET_COMPILER_IR_THRESHOLD_H

#include "mlir/IR/MLIRContext.h"

namespace tercet {

/// A size that decides how work is divided, and never what it computes.
struct Threshold {
  /// `usual`, unless the thresholds of `context` are shrunk. It is then halved
  /// some times, but not below `least`.
  int64_t get(mlir::MLIRContext *context) const;

  /// With the seed, it decides how often.
  llvm::StringLiteral name;
  int64_t usual;
  /// The code that uses it must be right down to this.
  int64_t least;
};

/// Called at most once for a context, before any pass runs. A seed of 0 shrinks
/// nothing.
void shrinkThresholds(mlir::MLIRContext &context, uint32_t seed);

} // namespace tercet

#endif // TERCET_COMPILER_IR_THRESHOLD_H
