// Attention for a batch of sequences whose keys and values lie in pages.

#ifndef TERCET_COMPILER_FRONTEND_CHECKPOINT_PAGEDATTENTION_H
#define TERCET_COMPILER_FRONTEND_CHECKPOINT_PAGEDATTENTION_H

#include "compiler/frontend/builder/Loops.h"

namespace tercet::frontend {

inline constexpr int64_t kPageTokens = 128;

/// Whose tokens a call has. They lie one sequence after another, with no
/// padding.
struct Batch {
  /// For each sequence: where its new tokens end in the call, how many it has
  /// with those, and its pages in order.
  Tensor ends, lengths, pageTable;
  /// For each new token: its place in its sequence, and its page and place
  /// there.
  Tensor positions, slots;
  /// The most tokens in a sequence.
  int64_t context = 0;
};

Batch describeBatch(Builder &builder, const Expr &tokens, const Tensor &ends,
                    const Tensor &lengths, const Tensor &pageTable,
                    int64_t context);

/// A cache is [page, group, place, width], and `fresh` is [token, group,
/// width].
Tensor writeToCache(Builder &builder, const Batch &batch, const Tensor &cache,
                    const Tensor &fresh);

/// `queries` and the result are [token, group, head in the group, width]. Each
/// sequence is taken alone, so that its sums do not depend on the others.
mlir::FailureOr<Tensor> attendToCache(Builder &builder, const Batch &batch,
                                      const Tensor &queries, const Tensor &keys,
                                      const Tensor &values, double scale,
                                      int64_t window);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_CHECKPOINT_PAGEDATTENTION_H
