// A mixture of experts. Each token chooses a few experts, and each such choice
// is a route. Routes are sorted by expert, so that the rows that meet one
// matrix lie together, and a matmul reads that matrix once for all of them.

#ifndef TERCET_COMPILER_FRONTEND_BUILDER_EXPERTS_H
#define TERCET_COMPILER_FRONTEND_BUILDER_EXPERTS_H

#include "compiler/frontend/builder/Loops.h"

#include <cmath>

namespace tercet::frontend {

struct Routes {
  /// For each [token, choice]: the expert, and the number of the route.
  Tensor chosen, places;
  /// For each route: its expert, and its token.
  Tensor experts, tokens;
};

/// Each token takes the `count` greatest of its `scores`, which are [token,
/// expert] in f32. Of equal ones it takes the first.
Routes route(Builder &builder, const Tensor &scores, int64_t count);

/// From [token, expert] to [token, choice].
Tensor takeChosen(Builder &builder, const Routes &routes, const Tensor &values);
/// The softmax of `scores`, as [token, choice]: over the chosen experts if it
/// `normalizes`, and otherwise over all.
Tensor findShares(Builder &builder, const Routes &routes, const Tensor &scores,
                  bool normalizes);

/// `x[i] @ matrices[experts[i]].T`, in f32.
Tensor multiplyByExperts(Builder &builder, const Tensor &x,
                         const Tensor &matrices, const Tensor &experts);

/// Sums the rows of each token's routes, in the order of its choices.
Tensor mix(Builder &builder, const Routes &routes, const Tensor &rows,
           const Tensor &shares);

/// `gate * sigmoid(alpha * gate) * (up + beta)`, with both within `limit`.
struct Swiglu {
  Scalar apply(Scalar gate, Scalar up) const;

  double alpha = 1, beta = 0, limit = INFINITY;
};

/// GELU in its form with tanh.
Scalar approximateGelu(const Scalar &x);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_EXPERTS_H
