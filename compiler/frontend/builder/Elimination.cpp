#include "compiler/frontend/builder/Elimination.h"

#include "compiler/frontend/builder/Loops.h"
#include "compiler/frontend/builder/Repeat.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// An element of this iteration's matrix, whose batch is the first loops.
Scalar read(Body &body, const Tensor &matrices, const Scalar &row,
            const Scalar &column) {
  Scalars position = body.indices(loopRange(0, matrices.getRank() - 2));
  position.append({row, column});
  return body.read(matrices, position);
}

using Update =
    function_ref<Scalar(Body &, const Tensor &matrices, const Scalar &step,
                        const Scalar &row, const Scalar &column)>;

/// Replaces every element `count` times, in at least f32.
FailureOr<Tensor> sweep(Builder &builder, const Tensor &start,
                        const Expr &count, Update update) {
  unsigned rank = start.getRank();
  FailureOr<Turn> end = repeat(
      builder, count, {{convert(builder, start, getWideType(start.type))}},
      [&](const Expr &step, const Tensors &state) {
        const Tensor &old = state[0];
        return Turn{
            {generate(builder, old.shape, old.type, access(old), [&](Body &in) {
              return update(in, old, in.size(step), in.index(rank - 2),
                            in.index(rank - 1));
            })}};
      });
  if (failed(end))
    return failure();
  return convert(builder, end->state[0], start.type);
}

/// For each matrix, the first row from `step` on whose element in that column
/// is the largest. A NaN is larger than any.
Tensor findPivots(Builder &builder, const Tensor &a, const Expr &step) {
  ArrayRef<Expr> extents = ArrayRef(a.shape).drop_back();
  unsigned last = extents.size() - 1;
  Loops batch = loopRange(0, last);
  Tensor sizes = generate(builder, extents, a.type, {}, [&](Body &in) {
    Scalar size = read(in, a, in.index(last), in.size(step)).abs();
    return (in.index(last) >= in.size(step))
        .select(size.isNaN().select(size.like(HUGE_VAL), size), -1);
  });
  Tensor largest = reduce(builder, extents, batch, Combiner::Max, a.type,
                          access(sizes), firstInput);
  return reduce(builder, extents, batch, Combiner::Min, builder.ir.getI64Type(),
                {access(sizes), access(largest)}, [&](Body &in) {
                  return in[0].equals(in[1]).select(
                      in.index(last), in.size(extents.back() - 1));
                });
}

} // namespace

FailureOr<Tensor> computeDeterminant(Builder &builder, const Tensor &a) {
  unsigned rank = a.getRank();
  Type wide = getWideType(a.type), index = builder.ir.getIndexType();
  ArrayRef<Expr> batch = ArrayRef(a.shape).drop_back(2);
  Turn start{
      {convert(builder, a, wide),
       builder.createFilled(batch, Scalar::constant(builder.ir, wide, 1))}};
  FailureOr<Turn> end = repeat(
      builder, a.shape.back(), start,
      [&](const Expr &step, const Tensors &state) {
        const Tensor &old = state[0];
        Access pivots = access(findPivots(builder, old, step));
        Tensor reduced =
            generate(builder, old.shape, wide, pivots, [&](Body &in) {
              Scalar chosen = in[0].to(index), k = in.size(step),
                     row = in.index(rank - 2), column = in.index(rank - 1);
              // The rows up to `k` are done with, so the exchange only moves
              // one down.
              row = row.equals(chosen).select(k, row);
              Scalar pivot = read(in, old, chosen, k);
              Scalar factor =
                  pivot.equals(0).select(pivot, read(in, old, row, k) / pivot);
              return read(in, old, row, column) -
                     factor * read(in, old, chosen, column);
            });
        Tensor product = generate(
            builder, batch, wide, {pivots, access(state[1])}, [&](Body &in) {
              Scalar chosen = in[0].to(index), k = in.size(step),
                     pivot = read(in, old, chosen, k);
              return in[1] * chosen.equals(k).select(pivot, -pivot);
            });
        return Turn{{reduced, product}};
      });
  if (failed(end))
    return failure();
  return convert(builder, end->state[1], a.type);
}

FailureOr<Tensor> factorCholesky(Builder &builder, const Tensor &a) {
  return sweep(
      builder, a, a.shape.back(),
      [](Body &in, const Tensor &old, const Scalar &k, const Scalar &row,
         const Scalar &column) {
        Scalar pivot = read(in, old, k, k);
        Scalar rest =
            in[0] - read(in, old, row, k) * (read(in, old, column, k) / pivot);
        Scalar done =
            column.equals(k).select(in[0] / pivot.apply<math::SqrtOp>(), in[0]);
        return (column <= row).select((column > k).select(rest, done), 0);
      });
}

FailureOr<Tensor> solveTriangular(Builder &builder, const Tensor &a,
                                  const Tensor &b, bool isLower,
                                  bool hasUnitDiagonal) {
  return sweep(builder, b, a.shape.back(),
               [&](Body &in, const Tensor &old, const Scalar &step,
                   const Scalar &row, const Scalar &column) {
                 Scalar k = isLower ? step : in.size(a.shape.back() - 1) - step;
                 Scalar solved = read(in, old, k, column);
                 if (!hasUnitDiagonal)
                   solved = solved / read(in, a, k, k).widen();
                 Scalar rest = in[0] - read(in, a, row, k).widen() * solved;
                 return row.equals(k).select(
                     solved, (isLower ? row > k : row < k).select(rest, in[0]));
               });
}

} // namespace tercet::frontend
