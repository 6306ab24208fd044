// Operators that draw random numbers.

#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/builder/Random.h"
#include "compiler/frontend/builder/RunningTotals.h"
#include "compiler/frontend/builder/Softmax.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// 64 bits for each position.
Tensor draw(Builder &builder, const Node &node, ArrayRef<Expr> shape) {
  const auto *seed = node.findAttribute<float>("seed");
  return seed ? drawForEach(builder, shape, std::bit_cast<uint32_t>(*seed))
              : drawForEach(builder, shape);
}

FailureOr<Type> getType(Builder &builder, const Node &node, Type fallback) {
  return getElementType(builder.ir.getLoc(),
                        node.getInt("dtype", getDataType(fallback)), "dtype");
}

LogicalResult lowerRandom(bool isNormal, Builder &builder, Node &node) {
  const Tensor *model = node.find(0);
  FailureOr<Type> type =
      getType(builder, node, model ? model->type : builder.ir.getF32Type());
  if (failed(type))
    return failure();
  auto real = dyn_cast<FloatType>(*type);
  if (!real || real.getWidth() < 16)
    return builder.error() << "the result would be " << getTypeName(*type)
                           << "; set dtype to a float of at least 16 bits";
  std::vector<int64_t> sizes = node.getInts("shape");
  if (sizes.size() > kMaxRank ||
      llvm::any_of(sizes, [](int64_t size) { return size < 0; }))
    return builder.error() << "shape has a negative size, or over " << kMaxRank
                           << " sizes";
  Exprs shape = model ? model->shape : Exprs(sizes.begin(), sizes.end());
  Access bits = access(draw(builder, node, shape));
  Type wide = getWideType(real);
  if (isNormal) {
    NormalQuantiles quantiles(builder);
    return node.yield(generate(builder, shape, real, bits, [&](Body &in) {
      Scalar x = quantiles.lookUp(in, in[0]).to(wide);
      return x.apply<math::FmaOp>(x.like(node.getFloat("scale", 1)),
                                  x.like(node.getFloat("mean", 0)));
    }));
  }
  double low = node.getFloat("low", 0), high = node.getFloat("high", 1);
  return node.yield(generate(builder, shape, real, bits, [&](Body &in) {
    Scalar x = toUniform(in[0], real).widen();
    x = x.apply<math::FmaOp>(x.like(high - low), x.like(low)).to(real);
    // Rounding may reach the end that the interval leaves out.
    return x.equals(high).select(x.like(low), x);
  }));
}

LogicalResult lowerBernoulli(Builder &builder, Node &node) {
  const Tensor &chances = node[0];
  FailureOr<Type> type = getType(builder, node, chances.type);
  if (failed(type))
    return failure();
  return node.yield(generate(
      builder, chances.shape, *type,
      {access(draw(builder, node, chances.shape)), access(chances)},
      [&](Body &in) {
        return toUniform(in[0], cast<FloatType>(getWideType(chances.type))) <
               in[1].widen();
      }));
}

/// The first possible class whose running total passes a uniform number.
LogicalResult lowerMultinomial(Builder &builder, Node &node) {
  FailureOr<Type> type = getType(builder, node, builder.ir.getI32Type());
  int64_t samples = node.getInt("sample_size", 1);
  if (failed(type) || failed(checkRank(builder, node[0], "input", 2, 2)))
    return failure();
  if (samples < 0 ||
      !(type->isSignlessInteger(32) || type->isSignlessInteger(64)))
    return builder.error() << "sample_size must not be negative, and dtype "
                              "must be int32 or int64";
  Expr rows = node[0].shape[0], classes = node[0].shape[1];
  if (failed(
          builder.sizes.require(less(0, classes), "the input has no classes")))
    return failure();
  auto wide = cast<FloatType>(getWideType(node[0].type));
  Tensor shares = softmax(builder, convert(builder, node[0], wide), 1);
  Tensor totals = computeRunningTotals(builder, shares, {0, 1}, Combiner::Sum);
  Tensor whole = reduce(builder, shares.shape, {0}, Combiner::Max, wide,
                        {access(shares), access(totals)},
                        [](Body &in) { return (in[0] > 0).select(in[1], 0); });
  Tensor points =
      generate(builder, {rows, samples}, wide,
               {access(draw(builder, node, {rows, samples})), access(whole)},
               [&](Body &in) { return toUniform(in[0], wide) * in[1]; });
  return node.yield(
      reduce(builder, {rows, samples, classes}, {0, 1}, Combiner::Min, *type,
             {access(points), access(shares, {0, 2}), access(totals, {0, 2})},
             [&](Body &in) {
               return ((in[1] > 0) & (in[2] > in[0]))
                   .select(in.index(2), in.size(classes - 1));
             }));
}

} // namespace

void addRandomOps(LoweringTable &table) {
  table["Bernoulli"] = lowerBernoulli;
  table["Multinomial"] = lowerMultinomial;
  table["RandomNormal"] = table["RandomNormalLike"] =
      std::bind_front(lowerRandom, true);
  table["RandomUniform"] = table["RandomUniformLike"] =
      std::bind_front(lowerRandom, false);
}

} // namespace tercet::frontend
