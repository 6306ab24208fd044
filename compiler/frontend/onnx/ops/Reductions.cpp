// Reductions over axes, which may be run-time data, and ArgMax and its kin.

#include "compiler/frontend/builder/Broadcast.h"
#include "compiler/frontend/builder/Means.h"
#include "compiler/frontend/builder/Norms.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// The loops of a reduction. An axis that may or may not be reduced has two,
/// one kept and one reduced, of which one has a single iteration.
class Reduction {
public:
  Reduction(Builder &builder, const Tensor &x, const Exprs &isReduced)
      : builder(builder), extents(x.shape), input(access(x)) {
    for (auto [axis, size] : llvm::enumerate(x.shape)) {
      Expr extent = builder.sizes.settle(select(isReduced[axis], size, 1));
      count = builder.sizes.settle(count * extent);
      keptShape.push_back(
          builder.sizes.settle(select(isReduced[axis], 1, size)));
      if (isReduced[axis] != 1)
        kept.push_back(axis);
      if (isReduced[axis].isConstant())
        continue;
      extents[axis] = keptShape.back();
      input.indices[axis] =
          input.indices[axis] + builder.ir.getAffineDimExpr(extents.size());
      extents.push_back(extent);
    }
  }

  /// `formula` gets the element, then that of an `earlier` result if given.
  Tensor fold(Combiner combiner, Type type, Formula formula,
              const Tensor *earlier = nullptr) const {
    SmallVector<Access> inputs{input};
    if (earlier)
      inputs.push_back(access(*earlier, kept));
    return reduce(builder, extents, kept, combiner, type, inputs, formula);
  }

  Tensor finish(const Tensor &folded, Formula formula) const {
    return generate(builder, folded.shape, getType(), access(folded), formula);
  }

  /// Of floats.
  Tensor findMean() const {
    return average(builder, extents, kept, input,
                   [&](Body &x) { return x.size(count); });
  }

  Type getType() const { return input.tensor.type; }

  Builder &builder;
  /// The result's shape with keepdims, and the elements in each of its own.
  Exprs keptShape;
  Expr count = 1;

private:
  Exprs extents;
  Loops kept;
  Access input;
};

/// A float in which the sums of `type` do not overflow.
Type getRealType(Type type) {
  return isa<FloatType>(type) ? getWideType(type)
                              : Float64Type::get(type.getContext());
}

Tensor sumOf(const Reduction &reduction, Formula term) {
  return reduction.fold(Combiner::Sum, getWideType(reduction.getType()), term);
}

Scalar square(Body &x) { return x[0].widen() * x[0].widen(); }

template <Combiner C>
Tensor plain(const Reduction &reduction) {
  Type type = reduction.getType();
  bool isExact = C == Combiner::Min || C == Combiner::Max;
  return reduction.fold(C, isExact ? type : getWideType(type), firstInput);
}

/// Rounds towards zero. No type is wider than 64 bits, so the elements are
/// divided first, and their remainders summed apart.
Tensor meanOfLongs(const Reduction &reduction) {
  auto count = [&](Body &x) {
    return x.size(reduction.count).to(reduction.getType());
  };
  Tensor wholes = sumOf(reduction, [&](Body &x) { return x[0] / count(x); });
  Tensor rests = sumOf(reduction, [&](Body &x) { return x[0] % count(x); });
  return generate(
      reduction.builder, wholes.shape, wholes.type,
      {access(wholes), access(rests)}, [&](Body &x) {
        Scalar whole = x[0] + x[1] / count(x), rest = x[1] % count(x);
        Scalar isAbove = (whole > 0) & (rest < 0);
        Scalar isBelow = (whole < 0) & (rest > 0);
        return whole - isAbove.to(wholes.type) + isBelow.to(wholes.type);
      });
}

Tensor mean(const Reduction &reduction) {
  Type type = reduction.getType();
  if (type.isInteger(64))
    return meanOfLongs(reduction);
  if (isa<FloatType>(type))
    return reduction.findMean();
  Type wide = reduction.builder.ir.getI64Type();
  return reduction.finish(
      reduction.fold(Combiner::Sum, wide, firstInput),
      [&](Body &x) { return x[0] / x.size(reduction.count).to(wide); });
}

Tensor l1(const Reduction &reduction) {
  return sumOf(reduction, [](Body &x) { return x[0].abs(); });
}

Tensor sumSquare(const Reduction &reduction) {
  return sumOf(reduction, square);
}

Tensor l2(const Reduction &reduction) {
  Type type = getRealType(reduction.getType());
  return computeNorm(reduction.builder, 2, type,
                     [&](Combiner combiner, Formula term, const Tensor *units) {
                       return reduction.fold(combiner, type, term, units);
                     });
}

Tensor logSum(const Reduction &reduction) {
  return reduction.finish(reduction.fold(Combiner::Sum,
                                         getRealType(reduction.getType()),
                                         firstInput),
                          [](Body &x) { return x[0].apply<math::LogOp>(); });
}

Tensor logSumExp(const Reduction &reduction) {
  Builder &builder = reduction.builder;
  Type type = getRealType(reduction.getType());
  Tensor maxima = reduction.fold(Combiner::Max, type, firstInput);
  // Subtracting an infinite maximum would give NaN.
  Tensor shifts =
      generate(builder, maxima.shape, type, access(maxima), [](Body &x) {
        return (x[0].abs() < HUGE_VAL).select(x[0], 0.0);
      });
  Tensor sums = reduction.fold(
      Combiner::Sum, type,
      [&](Body &x) { return (x[0].to(type) - x[1]).apply<math::ExpOp>(); },
      &shifts);
  return generate(builder, sums.shape, type, {access(sums), access(shifts)},
                  [](Body &x) { return x[0].apply<math::LogOp>() + x[1]; });
}

FailureOr<Axes> readReducedAxes(Builder &builder, const Node &node) {
  unsigned rank = node[0].getRank();
  std::vector<int64_t> attribute = node.getInts("axes");
  FailureOr<Exprs> axes = Exprs(attribute.begin(), attribute.end());
  if (node.find(1))
    axes = builder.readIntegers(node[1], "axes");
  if (failed(axes))
    return failure();
  if (axes->empty() && !node.getInt("noop_with_empty_axes", 0))
    return Axes::read(builder, nullptr, rank, rank);
  return Axes::resolve(builder, *axes, rank);
}

using HostCombiner = Expr (*)(const Expr &, const Expr &);

Lowering reduction(Tensor (*compute)(const Reduction &),
                   HostCombiner hostCombiner = nullptr) {
  return [=](Builder &builder, Node &node) -> LogicalResult {
    const Tensor &x = node[0];
    FailureOr<Axes> axes = readReducedAxes(builder, node);
    if (failed(axes))
      return failure();
    Exprs isReduced;
    for (unsigned axis = 0; axis < x.getRank(); ++axis)
      isReduced.push_back(axes->contains(axis));
    Reduction loops(builder, x, isReduced);
    Exprs shape = node.getInt("keepdims", 1) ? loops.keptShape
                                             : axes->removeFrom(x.shape);
    if (!hostCombiner || !x.elements || x.elements->empty() ||
        symbolic::product(shape) != 1)
      return node.yield(
          reshape(builder, convert(builder, compute(loops), x.type), shape));
    Expr total = x.elements->front();
    for (const Expr &element : llvm::drop_begin(*x.elements))
      total = builder.sizes.settle(hostCombiner(total, element));
    FailureOr<Expr> fitted = fitToType(builder, total, x.type);
    if (failed(fitted))
      return failure();
    return node.yield(Tensor::ofElements(x.type, shape, {*fitted}));
  };
}

Reduction alongAxis(Builder &builder, const Tensor &x, unsigned axis) {
  Exprs isReduced(x.getRank());
  isReduced[axis] = 1;
  return {builder, x, isReduced};
}

/// Finds the extreme, then the first or last index that holds it or a NaN.
Tensor locate(const Reduction &loops, unsigned axis, Combiner combiner,
              bool last) {
  Tensor extremes = loops.fold(combiner, loops.getType(), firstInput);
  return loops.fold(
      last ? Combiner::Max : Combiner::Min, loops.builder.ir.getI64Type(),
      [&](Body &x) {
        return (x[0].equals(x[1]) | x[0].isNaN())
            .select(x.index(axis), x.size(last ? -1 : INT64_MAX));
      },
      &extremes);
}

template <Combiner C>
LogicalResult lowerArg(Builder &builder, Node &node) {
  const Tensor &x = node[0];
  FailureOr<unsigned> axis =
      resolveAxis(builder, node.getInt("axis", 0), x.getRank());
  if (failed(axis))
    return failure();
  Reduction loops = alongAxis(builder, x, *axis);
  Expr isDefined = less(0, x.shape[*axis]);
  for (const Expr &size : loops.keptShape)
    isDefined = either(isDefined, equal(size, 0));
  if (failed(builder.sizes.require(
          isDefined, "axis {} is empty, so it has no extreme", Expr(*axis))))
    return failure();
  Tensor indices = locate(loops, *axis, C, node.getInt("select_last_index", 0));
  return node.yield(node.getInt("keepdims", 1)
                        ? reshape(builder, indices, loops.keptShape)
                        : indices);
}

LogicalResult lowerHardmax(Builder &builder, Node &node) {
  const Tensor &x = node[0];
  FailureOr<unsigned> axis =
      resolveAxis(builder, node.getInt("axis", -1), x.getRank());
  if (failed(axis))
    return failure();
  Reduction loops = alongAxis(builder, x, *axis);
  Tensor indices = reshape(builder, locate(loops, *axis, Combiner::Max, false),
                           loops.keptShape);
  return node.yield(
      generate(builder, x.shape, x.type,
               accessBroadcast(builder, indices, x.shape), [&](Body &in) {
                 return in[0].equals(in.index(*axis).to(indices.type));
               }));
}

} // namespace

void addReductions(LoweringTable &table) {
  table["ArgMax"] = lowerArg<Combiner::Max>;
  table["ArgMin"] = lowerArg<Combiner::Min>;
  table["Hardmax"] = lowerHardmax;
  table["ReduceL1"] = reduction(l1);
  table["ReduceL2"] = reduction(l2);
  table["ReduceLogSum"] = reduction(logSum);
  table["ReduceLogSumExp"] = reduction(logSumExp);
  table["ReduceMax"] = reduction(plain<Combiner::Max>, symbolic::max);
  table["ReduceMean"] = reduction(mean);
  table["ReduceMin"] = reduction(plain<Combiner::Min>, symbolic::min);
  table["ReduceProd"] =
      reduction(plain<Combiner::Product>, symbolic::operator*);
  table["ReduceSum"] = reduction(plain<Combiner::Sum>, symbolic::operator+);
  table["ReduceSumSquare"] = reduction(sumSquare);
}

} // namespace tercet::frontend
