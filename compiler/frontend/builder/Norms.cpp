#include "compiler/frontend/builder/Norms.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;

namespace tercet::frontend {

Scalar raise(const Scalar &base, double exponent) {
  if (exponent == 1)
    return base;
  if (exponent == 2)
    return base * base;
  return exponent == 0.5 ? base.apply<math::SqrtOp>()
                         : base.apply<math::PowFOp>(base.like(exponent));
}

Tensor computeNorm(Builder &builder, double p, Type type, Fold fold) {
  auto magnitude = [&](Body &in) { return in[0].to(type).abs(); };
  if (p == 1)
    return fold(Combiner::Sum, magnitude, nullptr);

  // Elements are measured in units of the largest, unless its power is moderate
  // and the division would only add a rounding.
  constexpr double kModerateBits = 80;
  double limit = std::exp2(kModerateBits / p);
  Tensor largest = fold(Combiner::Max, magnitude, nullptr);
  Tensor units =
      generate(builder, largest.shape, type, access(largest), [&](Body &in) {
        Scalar isHuge = (in[0] > limit) & (in[0] < HUGE_VAL);
        Scalar isTiny = (in[0] < 1 / limit) & (in[0] > 0);
        return (isHuge | isTiny).select(in[0], 1);
      });
  Tensor sums = fold(
      Combiner::Sum, [&](Body &in) { return raise(magnitude(in) / in[1], p); },
      &units);
  return generate(builder, sums.shape, type, {access(sums), access(units)},
                  [&](Body &in) { return raise(in[0], 1 / p) * in[1]; });
}

} // namespace tercet::frontend
