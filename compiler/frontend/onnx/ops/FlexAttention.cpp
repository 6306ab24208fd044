// FlexAttention, in the form that the graph stage raises to attention.

#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/builder/Softmax.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

FailureOr<Tensor> modify(Builder &builder, const Node &node, StringRef name,
                         const Tensor &x) {
  const auto *graph = node.findAttribute<Subgraph>(name);
  if (!graph)
    return x;
  FailureOr<Tensors> results = (*graph)(x);
  if (failed(results))
    return failure();
  if (results->size() != 1 || results->front().type != x.type)
    return builder.error() << name << " must give one tensor of "
                           << getTypeName(x.type);
  if (failed(requireShape(builder, results->front(), x.shape, name)))
    return failure();
  return results->front();
}

/// Gives each of `sharers` heads in a row a copy, in `type`.
Tensor repeatHeads(Builder &builder, const Tensor &x, const Expr &sharers,
                   Type type) {
  const Exprs &is = x.shape;
  Tensor copies =
      expand(builder, reshape(builder, x, {is[0], is[1], 1, is[2], is[3]}),
             {is[0], is[1], sharers, is[2], is[3]});
  return convert(
      builder, reshape(builder, copies, {is[0], is[1] * sharers, is[2], is[3]}),
      type);
}

LogicalResult lowerFlexAttention(Builder &builder, Node &node) {
  const Tensor &q = node[0], &k = node[1], &v = node[2];
  if (failed(checkRank(builder, q, "Q", 4, 4)) ||
      failed(checkRank(builder, k, "K", 4, 4)) ||
      failed(checkRank(builder, v, "V", 4, 4)) ||
      failed(requireShape(
          builder, k, {q.shape[0], k.shape[1], k.shape[2], q.shape[3]}, "K")) ||
      failed(requireShape(
          builder, v, {q.shape[0], k.shape[1], k.shape[2], v.shape[3]}, "V")))
    return failure();
  Type wide = getWideType(q.type);
  FailureOr<Expr> sharers =
      builder.sizes.divide(q.shape[1], k.shape[1], "heads");
  FailureOr<Type> precision = getElementType(
      builder.ir.getLoc(), node.getInt("softmax_precision", getDataType(wide)),
      "softmax_precision");
  if (failed(sharers) || failed(precision))
    return failure();
  if (!isa<FloatType>(*precision) || precision->getIntOrFloatBitWidth() < 16)
    return builder.error()
           << "softmax_precision must be a float of at least 16 bits";

  FailureOr<Tensor> x = multiplyMatrices(
      builder, convert(builder, q, wide),
      transpose(builder, repeatHeads(builder, k, *sharers, wide),
                {0, 1, 3, 2}));
  if (failed(x))
    return failure();
  x = modify(builder, node, "score_mod",
             generate(builder, x->shape, *precision, access(*x), [&](Body &in) {
               if (const auto *scale = node.findAttribute<float>("scale"))
                 return in[0] * *scale;
               return in[0] *
                      (in[0].like(1) /
                       in.size(q.shape[3]).to(wide).apply<math::SqrtOp>());
             }));
  if (succeeded(x))
    x = modify(builder, node, "prob_mod", softmax(builder, *x, 3));
  if (succeeded(x))
    x = multiplyMatrices(builder, convert(builder, *x, wide),
                         repeatHeads(builder, v, *sharers, wide));
  return failed(x) ? failure() : node.yield(convert(builder, *x, q.type));
}

} // namespace

void addFlexAttention(LoweringTable &table) {
  table["ai.onnx.preview.FlexAttention"] = lowerFlexAttention;
}

} // namespace tercet::frontend
