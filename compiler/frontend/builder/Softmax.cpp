#include "compiler/frontend/builder/Softmax.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::frontend {

Tensor softmax(Builder &builder, const Tensor &x, unsigned axis, bool isLog) {
  Loops rows = loopRange(0, x.getRank());
  rows.erase(rows.begin() + axis);
  Type wide = getWideType(x.type);
  Tensor maxima = reduce(builder, x.shape, rows, Combiner::Max, wide, access(x),
                         firstInput);
  Tensor powers = generate(
      builder, x.shape, wide, {access(x), access(maxima, rows)},
      [](Body &in) { return (in[0].widen() - in[1]).apply<math::ExpOp>(); });
  Tensor sums = reduce(builder, x.shape, rows, Combiner::Sum, wide,
                       access(powers), firstInput);
  if (!isLog) {
    // A sum is at least 1, so its inverse cannot overflow.
    Tensor inverses = generate(builder, sums.shape, wide, access(sums),
                               [](Body &in) { return in[0].like(1) / in[0]; });
    return generate(builder, x.shape, x.type,
                    {access(powers), access(inverses, rows)},
                    [](Body &in) { return in[0] * in[1]; });
  }
  Tensor logs = generate(builder, sums.shape, wide, access(sums),
                         [](Body &in) { return in[0].apply<math::LogOp>(); });
  return generate(builder, x.shape, x.type,
                  {access(x), access(maxima, rows), access(logs, rows)},
                  [](Body &in) { return in[0].widen() - in[1] - in[2]; });
}

Tensor softmaxWithSinks(Builder &builder, const Tensor &x,
                        const Access &sinks) {
  Loops rows = loopRange(0, x.getRank() - 1);
  Tensor maxima = reduce(builder, x.shape, rows, Combiner::Max, x.type,
                         access(x), firstInput);
  maxima = generate(builder, maxima.shape, x.type, {access(maxima), sinks},
                    [](Body &in) { return in[0].max(in[1].widen()); });
  Tensor powers =
      generate(builder, x.shape, x.type, {access(x), access(maxima)},
               [](Body &in) { return (in[0] - in[1]).apply<math::ExpOp>(); });
  Tensor sums = reduce(builder, x.shape, rows, Combiner::Sum, x.type,
                       access(powers), firstInput);
  Tensor inverses =
      generate(builder, sums.shape, x.type,
               {access(sums), access(maxima), sinks}, [](Body &in) {
                 return in[0].like(1) /
                        (in[0] + (in[2].widen() - in[1]).apply<math::ExpOp>());
               });
  return generate(builder, x.shape, x.type, {access(powers), access(inverses)},
                  [](Body &in) { return in[0] * in[1]; });
}

} // namespace tercet::frontend
