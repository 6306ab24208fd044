#ifndef TERCET_COMPILER_FRONTEND_GENERATION_SAMPLING_H
#define TERCET_COMPILER_FRONTEND_GENERATION_SAMPLING_H

#include "compiler/frontend/builder/Loops.h"

namespace tercet::frontend {

/// Each has one entry for each row of logits.
struct Sampling {
  /// At 0, the first of the greatest logits is taken.
  Tensor temperature;
  /// Of the `topK` likeliest tokens, those stay that make up `topP` of their
  /// probability, with any that tie. 0 and 1 keep all.
  Tensor topK, topP;
  /// The same seed makes the same choice.
  Tensor seed;
};

/// A token for each row, as i64. It is -1 if the row has a NaN.
mlir::FailureOr<Tensor> sample(Builder &builder, const Tensor &logits,
                               const Sampling &how);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_GENERATION_SAMPLING_H
