// Attention for a batch of sequences whose keys and values lie in pages.

#ifndef TERCET_COMPILER_FRONTEND_GENERATION_PAGEDATTENTION_H
#define TERCET_COMPILER_FRONTEND_GENERATION_PAGEDATTENTION_H

#include "compiler/frontend/builder/Loops.h"

namespace tercet::frontend {

inline constexpr int64_t kPageTokens = 128;

/// Whose tokens a call has. They lie one sequence after another, with no
/// padding.
struct Batch {
  /// For each sequence: where its new tokens end in the call, how many it has
  /// with those, and its pages in order.
  Tensor ends, lengths, pageTable;
  /// For each new token: its sequence, its place in that, and its page and
  /// place there.
  Tensor owners, positions, slots;
  /// The most tokens in a sequence.
  int64_t context = 0;
};

Batch describeBatch(Builder &builder, const Expr &tokens, const Tensor &ends,
                    const Tensor &lengths, const Tensor &pageTable,
                    int64_t context);

/// Fails the call if a sequence uses a page that is not one of `pages`.
/// Attention can then read through the table that this gives with no check.
Tensor checkPageTable(Builder &builder, const Batch &batch, const Expr &pages);

/// Keys or values.
struct Cached {
  Tensor elements;
  /// A factor for each [group, width], if the elements are quantised.
  std::optional<Tensor> scales;
};

/// A cache is [page, group, place, width], and `fresh` is [token, group,
/// width].
Tensor writeToCache(Builder &builder, const Batch &batch, const Tensor &cache,
                    const Tensor &fresh);

/// From a product of a query and a key to a share.
struct Scoring {
  double scale = 1;
  /// Unless it is 0, a score becomes `cap * tanh(score / cap)`.
  double cap = 0;
  /// A token sees this many keys with its own, or all if it is 0.
  int64_t window = 0;
  /// For each head, the score of one more key, whose value is 0.
  std::optional<Tensor> sinks;
};

/// `queries` and the result are [token, group, head in the group, width], in
/// f32. Each sequence is taken alone, so that its sums do not depend on the
/// others. The page table must have been checked.
mlir::FailureOr<Tensor> attendToCache(Builder &builder, const Batch &batch,
                                      const Tensor &queries, const Cached &keys,
                                      const Cached &values,
                                      const Scoring &scoring);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_GENERATION_PAGEDATTENTION_H
