#include "compiler/frontend/builder/Experts.h"

#include "compiler/frontend/builder/Softmax.h"
#include "compiler/frontend/builder/Sort.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/ir/Ops.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;

namespace tercet::frontend {
namespace {

Scalar toIndex(Body &in, const Scalar &number) {
  return number.to(in.ir.getIndexType());
}

/// Puts each of `values` at its own one of `places`.
Tensor permute(Builder &builder, const Tensor &values, const Tensor &places) {
  Tensor moved = builder.createFilled(
      values.shape, Scalar::constant(builder.ir, values.type, 0));
  Value zeros = builder.materialize(moved),
        updates = builder.materialize(values),
        indices =
            builder.materialize(reshape(builder, places, {places.shape[0], 1}));
  using Dims = SmallVector<int64_t>;
  return {.type = values.type,
          .shape = values.shape,
          .value = builder.ir.create<ScatterOp>(
              zeros.getType(), updates, zeros, indices, /*batch_dims=*/Dims{0},
              /*index_dims=*/Dims{0}, /*update_dims=*/Dims{-1},
              /*unique_indices=*/true, /*drop_out_of_range=*/true)};
}

Scalar multiplyBySigmoid(const Scalar &x, const Scalar &z) {
  return x / ((-z).apply<math::ExpOp>() + 1);
}

} // namespace

// Both sorts count, for each element, those that go before it. That is
// quadratic, but takes one pass of vector code, and the lists are short.
Routes route(Builder &builder, const Tensor &scores, int64_t count) {
  Type i32 = builder.ir.getI32Type();
  const Expr &tokens = scores.shape[0], &experts = scores.shape[1];
  Tensor ranks =
      reduce(builder, {tokens, experts, experts}, {0, 1}, Combiner::Sum, i32,
             {access(scores, {0, 1}), access(scores, {0, 2})}, [&](Body &in) {
               Scalar isEarlier = in.index(2).to(i32) < in.index(1).to(i32);
               return compare(in[1], in[0]) + isEarlier.to(i32) > 0;
             });
  Routes routes;
  routes.chosen = reduce(
      builder, {tokens, count, experts}, {0, 1}, Combiner::Sum, i32,
      access(ranks, {0, 2}), [&](Body &in) {
        return in[0].equals(in.index(1).to(i32)).select(in.index(2).to(i32), 0);
      });

  Expr all = tokens * count;
  Tensor listed = reshape(builder, routes.chosen, all);
  Tensor places =
      reduce(builder, {all, all}, 0U, Combiner::Sum, i32,
             {access(listed, 0U), access(listed, 1U)}, [&](Body &in) {
               Scalar isEarlier = in.index(1).to(i32) < in.index(0).to(i32);
               return in[1] < in[0] + isEarlier.to(i32);
             });
  Tensor owners = generate(builder, all, i32, {},
                           [&](Body &in) { return in.index(0) / count; });
  routes.places = reshape(builder, places, routes.chosen.shape);
  routes.experts = permute(builder, listed, places);
  routes.tokens = permute(builder, owners, places);
  return routes;
}

Tensor takeChosen(Builder &builder, const Routes &routes,
                  const Tensor &values) {
  return generate(builder, routes.chosen.shape, values.type,
                  access(routes.chosen), [&](Body &in) {
                    return in.read(values, {in.index(0), toIndex(in, in[0])});
                  });
}

Tensor findShares(Builder &builder, const Routes &routes, const Tensor &scores,
                  bool normalizes) {
  return normalizes ? softmax(builder, takeChosen(builder, routes, scores), 1)
                    : takeChosen(builder, routes, softmax(builder, scores, 1));
}

Tensor multiplyByExperts(Builder &builder, const Tensor &x,
                         const Tensor &matrices, const Tensor &experts) {
  // The graph stage makes this gather a part of the matmul.
  Access factor = matrices.shape[0] == 1
                      ? access(reshape(builder, matrices,
                                       ArrayRef(matrices.shape).drop_front()),
                               {1, 2})
                      : access(takeRows(builder, matrices, experts));
  return reduce(builder, {x.shape[0], matrices.shape[1], x.shape[1]}, {0, 1},
                Combiner::Sum, builder.ir.getF32Type(),
                {access(x, {0, 2}), factor},
                [](Body &in) { return in[0].widen() * in[1].widen(); });
}

Tensor mix(Builder &builder, const Routes &routes, const Tensor &rows,
           const Tensor &shares) {
  return reduce(
      builder, {shares.shape[0], rows.shape[1], shares.shape[1]}, {0, 1},
      Combiner::Sum, rows.type,
      {access(routes.places, {0, 2}), access(shares, {0, 2})}, [&](Body &in) {
        return in.read(rows, {toIndex(in, in[0]), in.index(1)}) * in[1];
      });
}

Scalar Swiglu::apply(Scalar gate, Scalar up) const {
  if (std::isfinite(limit)) {
    gate = gate.min(limit);
    up = up.min(limit).max(-limit);
  }
  return multiplyBySigmoid(gate, alpha == 1 ? gate : gate * alpha) *
         (beta == 0 ? up : up + beta);
}

Scalar approximateGelu(const Scalar &x) {
  // (1 + tanh(u)) / 2 is the sigmoid of 2u.
  constexpr double kCubic = 0.044715;
  return multiplyBySigmoid(x, (x + x * x * x * kCubic) *
                                  std::sqrt(8 / std::numbers::pi));
}

} // namespace tercet::frontend
