// The caches of keys and values that GroupQueryAttention keeps.

#ifndef TERCET_COMPILER_FRONTEND_ONNX_OPS_KVCACHE_H
#define TERCET_COMPILER_FRONTEND_ONNX_OPS_KVCACHE_H

#include "compiler/frontend/builder/Loops.h"

namespace tercet::frontend {

/// One call: some new tokens for each of a batch of sequences.
struct Step {
  /// Checks `seqlens_k` and `total_sequence_length` against each other, and
  /// against `query_seqlens`, which may be null.
  static mlir::FailureOr<Step> read(Builder &builder, const Tensor &lastPlaces,
                                    const Tensor &totalLength,
                                    const Tensor *counts, const Expr &batch,
                                    const Expr &tokens);

  /// Without `counts`, only a first prompt may be padded at its end.
  Expr isFirst() const { return counts ? Expr(0) : equal(total, tokens); }
  /// Where the new tokens start, in a sequence that has `length` with them. The
  /// body's first loop runs over sequences.
  Scalar getStart(Body &body, const Scalar &length) const;

  Expr tokens;
  /// Lengths count the new tokens. None is above `total`.
  Expr total, shortest, longest;
  /// The most tokens that a sequence had before.
  Expr before;
  /// Of each sequence, as i64.
  Tensor lengths, starts;
  /// How many of each sequence's new tokens are not padding.
  std::optional<Tensor> counts;
};

/// A plain cache holds token `i` at place `i`. A sliding one keeps its size,
/// and holds the latest tokens from place 0 on.
class KvCache {
public:
  struct Update {
    /// The cache after the step.
    Tensor present;
    /// Holds the past and the new tokens within its first `places`.
    Tensor tokens;
    Expr places;
    /// How many of those each sequence fills.
    Tensor lengths;
  };

  /// A token sees the last `window` keys, or all if that is negative.
  KvCache(Builder &builder, const Step &step, int64_t window, bool slides)
      : builder(builder), step(step), window(window), slides(slides) {}

  /// `past` may be null.
  mlir::FailureOr<Update> append(const Tensor *past, const Tensor &fresh) const;
  /// What a mask hides may be anything, since its scores are replaced.
  Tensor readKeys(const Update &update) const;
  /// What no token sees is 0, since a share of 0 would still spread a NaN.
  Tensor readValues(const Update &update) const;

private:
  mlir::FailureOr<Update> grow(const Tensor &past, const Tensor &fresh) const;
  mlir::FailureOr<Update> slide(const Tensor &past, const Tensor &fresh) const;
  Tensor extend(const Tensor &cache, const Expr &places) const;

  Builder &builder;
  const Step &step;
  int64_t window;
  bool slides;
};

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_OPS_KVCACHE_H
