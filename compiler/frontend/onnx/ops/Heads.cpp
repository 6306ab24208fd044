#include "compiler/frontend/onnx/ops/Heads.h"

#include "compiler/frontend/builder/Broadcast.h"
#include "compiler/frontend/builder/Softmax.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::frontend {

FailureOr<Tensor> splitHeads(Builder &builder, const Tensor &x,
                             const Expr &heads, StringRef what) {
  if (failed(checkRank(builder, x, what, 3, 3)) ||
      failed(
          builder.sizes.require(less(0, heads), "there are {} heads", heads)))
    return failure();
  FailureOr<Expr> width = builder.sizes.divide(x.shape[2], heads, "features");
  if (failed(width))
    return failure();
  return transpose(builder,
                   reshape(builder, x, {x.shape[0], x.shape[1], heads, *width}),
                   {0, 2, 1, 3});
}

FailureOr<Tensor> attend(Builder &builder, const Node &node, const Tensor &q,
                         const Tensor &k, const Tensor &v, int64_t sharers,
                         const Tensor *bias, const Mask &mask,
                         Tensors *stages) {
  enum Loop : uint8_t { kSequence, kGroup, kSharer, kQuery, kColumn, kSummed };
  Expr batch = q.shape[kBatch], tokens = q.shape[kToken],
       depth = q.shape[kWidth];
  Expr groups = floorDiv(q.shape[kHead], sharers), keys = k.shape[kToken],
       width = v.shape[kWidth];
  Exprs scoreShape = {batch, q.shape[kHead], tokens, keys};
  if (failed(requireShape(builder, k, {batch, groups, keys, depth}, "key")) ||
      failed(requireShape(builder, v, {batch, groups, keys, width}, "value")) ||
      (bias && (failed(checkRank(builder, *bias, "attention_bias", 4, 4)) ||
                failed(requireBroadcastsTo(builder, *bias, scoreShape,
                                           "attention_bias")))))
    return failure();

  Type f32 = builder.ir.getF32Type();
  Loops rows = loopRange(0, kSummed),
        factor = {kSequence, kGroup, kSharer, kQuery, kSummed};
  auto multiply = [](Body &in) { return in[0].widen() * in[1].widen(); };
  Tensor scores = reduce(
      builder, {batch, groups, sharers, tokens, keys, depth}, rows,
      Combiner::Sum, f32,
      {access(reshape(builder, q, {batch, groups, sharers, tokens, depth}),
              factor),
       access(k, {kSequence, kGroup, kColumn, kSummed})},
      multiply);

  SmallVector<Access> inputs = {access(scores)};
  for (const Tensor *term : {bias, mask.entries ? &*mask.entries : nullptr}) {
    if (!term)
      continue;
    Tensor fitted = *term;
    Exprs shape = builder.sizes.simplify(fitted.shape);
    // A size that may be 1 or all heads can be split only once it is the
    // latter.
    bool isShared = shape[kHead] == 1;
    if (!isShared) {
      shape[kHead] = q.shape[kHead];
      fitted = expand(builder, fitted, shape);
      shape[kHead] = sharers;
    }
    shape.insert(shape.begin() + kHead, isShared ? 1 : groups);
    inputs.push_back(accessBroadcast(builder, reshape(builder, fitted, shape),
                                     scores.shape));
  }
  scores = generate(builder, scores.shape, f32, inputs, [&](Body &in) {
    float scale = node.getFloat("scale", 0), cap = node.getFloat("softcap", 0);
    Scalar score = scale != 0
                       ? in[0] * scale
                       : in[0] * (in[0].like(1) /
                                  in.size(depth).to(f32).apply<math::SqrtOp>());
    if (cap > 0)
      score = (score / cap).apply<math::TanhOp>() * cap;
    if (bias)
      score = score + in[1].widen();
    Scalar key = in.index(kColumn);
    return mask.apply(in, score, in.index(kQuery), key,
                      mask.entries ? in[inputs.size() - 1].to(key.getType())
                                   : key.like(0));
  });
  Tensor shares =
      mask.sinks ? softmaxWithSinks(
                       builder, scores,
                       access(reshape(builder, *mask.sinks, {groups, sharers}),
                              {kGroup, kSharer}))
                 : lowerUnchecked(builder, "Softmax", scores);
  if (stages)
    *stages = {reshape(builder, scores, scoreShape),
               reshape(builder, shares, scoreShape)};
  shares = convert(builder, shares, v.type);
  Tensor mixed = reduce(builder, {batch, groups, sharers, tokens, width, keys},
                        rows, Combiner::Sum, f32,
                        {access(shares, factor),
                         access(v, {kSequence, kGroup, kSummed, kColumn})},
                        multiply);
  return reshape(builder,
                 transpose(builder, convert(builder, mixed, q.type),
                           {kSequence, kQuery, kGroup, kSharer, kColumn}),
                 {batch, tokens, q.shape[kHead] * width});
}

LogicalResult refuseInputsFrom(Builder &builder, const Node &node,
                               unsigned first) {
  for (unsigned input = first; input < node.inputs.size(); ++input)
    if (node.find(input))
      return builder.error() << "input " << input << " is not supported";
  return success();
}

} // namespace tercet::frontend
