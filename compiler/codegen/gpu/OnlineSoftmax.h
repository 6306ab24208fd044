#ifndef TERCET_COMPILER_CODEGEN_GPU_ONLINESOFTMAX_H
#define TERCET_COMPILER_CODEGEN_GPU_ONLINESOFTMAX_H

#include "compiler/codegen/TypedKernel.h"

namespace tercet::gpu {

/// The softmax of a `tercet.attention`, if it needs no whole row at once: each
/// element depends only on the score at its place and on statistics of its row.
struct OnlineSoftmax {
  /// One sweep along the row, which finds a statistic.
  struct Pass {
    mlir::linalg::GenericOp reduction;
    /// If that is the maximum `m` of some `x`, a sum of `exp(x - m)` that the
    /// same sweep finds, by rescaling it whenever `m` grows. May be null.
    mlir::linalg::GenericOp normalizer;
  };

  /// `scores` is the tensor that `softmax` is passed.
  static std::optional<OnlineSoftmax> match(mlir::Value scores,
                                            const Fusion &softmax);

  llvm::SmallVector<mlir::linalg::GenericOp> elementwise;
  llvm::SmallVector<Pass> passes;
  /// The results of the passes, each in f32.
  llvm::SmallVector<mlir::Value> statistics;
  /// The passes find the greatest score and then the sum of `exp(x - m)`, where
  /// `m` is that score or more, and a share is that exponential times something
  /// of its row, unrounded. Parts of a row can then be averaged each on its
  /// own, and weighted afterwards.
  bool isSeparable = false;
};

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_ONLINESOFTMAX_H
