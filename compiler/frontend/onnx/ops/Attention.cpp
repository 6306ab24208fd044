// The function body that libonnx 1.22 has for Attention predates two errata of
// the operator (onnx/onnx#8068), which are applied around it here.

#include "compiler/frontend/onnx/ops/Lowerings.h"

#include "compiler/frontend/builder/Broadcast.h"
#include "compiler/frontend/builder/Views.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

enum Input : uint8_t { kQuery, kKey, kValue, kMask, kPast, kLengths = 6 };

const Expr &countTokens(const Tensor &x) { return x.shape[x.getRank() - 2]; }

/// Masking a score does not stop a NaN in the unfilled part of a cache.
Tensor clearUnfilled(Builder &builder, const Tensor &cache,
                     const Tensor &lengths) {
  return generate(builder, cache.shape, cache.type,
                  {access(cache), access(lengths)}, [&](Body &in) {
                    Scalar place =
                        in.index(cache.getRank() - 2).to(in[1].getType());
                    return (place < in[1]).select(in[0], 0);
                  });
}

/// With lengths, the queries are the last tokens of each sequence. The causal
/// rule then becomes a part of the mask.
LogicalResult alignCausalMask(Builder &builder, Node &node) {
  const Tensor &lengths = node[kLengths], *mask = node.find(kMask);
  Expr queries = countTokens(node[kQuery]),
       keys = mask ? mask->shape.back() : countTokens(node[kKey]);
  FailureOr<Tensor> seen =
      generate(builder, {lengths.shape[0], 1, queries, keys},
               builder.ir.getI1Type(), access(lengths), [&](Body &in) {
                 return in.index(3) <= in.index(2) +
                                           in[0].to(in.ir.getIndexType()) -
                                           in.size(queries);
               });
  if (mask)
    seen = map(builder, {*seen, *mask}, mask->type, [](Body &in) {
      return in[1].isFloat() ? in[0].select(in[1], -INFINITY) : in[0] & in[1];
    });
  if (failed(seen))
    return failure();
  node.inputs[kMask] = *seen;
  node.attributes.erase("is_causal");
  return success();
}

/// The first key that the mask shows each query, as [batch, head, query], of
/// which any size may be 1. It is the greatest i32 if there is none.
Tensor findFirstKeys(Builder &builder, const Tensor *mask) {
  Type i32 = builder.ir.getI32Type();
  if (!mask)
    return builder.createFilled({1, 1, 1},
                                Scalar::constant(builder.ir, i32, 0));
  unsigned last = mask->getRank() - 1;
  // This gives the loop its size once a computed mask has been fused into it.
  Tensor keys = generate(builder, mask->shape[last], i32, {},
                         [](Body &in) { return in.index(0); });
  Tensor firsts =
      reduce(builder, mask->shape, loopRange(0, last), Combiner::Min, i32,
             {access(*mask), access(keys, last)}, [&](Body &in) {
               Scalar isShown =
                   in[0].isFloat() ? ~in[0].equals(-INFINITY) : in[0];
               return isShown.select(in[1], INT32_MAX);
             });
  Exprs shape(3 - last, 1);
  shape.append(firsts.shape);
  return reshape(builder, firsts, shape);
}

/// A query that sees no key gives zeros, where the body gives NaN. `x` has the
/// dimensions batch, head and query at `loops`, and one more after them.
Tensor clearBlindRows(Builder &builder, const Node &node, const Tensor &x,
                      ArrayRef<unsigned> loops) {
  SmallVector<Access> inputs = {
      access(x),
      accessBroadcast(builder, findFirstKeys(builder, node.find(kMask)),
                      x.shape, loops)};
  if (node.find(kLengths))
    inputs.push_back(
        accessBroadcast(builder, node[kLengths], x.shape, loops.front()));
  return generate(builder, x.shape, x.type, inputs, [&](Body &in) {
    Scalar first = in[1].to(in.ir.getIndexType()), seesAny = in[1] < INT32_MAX;
    if (node.find(kLengths))
      seesAny = seesAny & (first < in[2].to(first.getType()));
    if (node.getInt("is_causal", 0))
      seesAny = seesAny &
                (first <=
                 in.index(loops.back()) +
                     in.size(node.find(kPast) ? countTokens(node[kPast]) : 0));
    return seesAny.select(in[0], 0);
  });
}

LogicalResult clearOutputs(Builder &builder, Node &node) {
  constexpr unsigned kScores = 3, kAfterSoftmax = 3;
  if (node.wantsOutput(kScores) &&
      node.getInt("qk_matmul_output_mode", 0) == kAfterSoftmax)
    node.outputs[kScores] =
        clearBlindRows(builder, node, node.outputs[kScores], {0, 1, 2});
  Tensor &y = node.outputs[0];
  if (y.getRank() == 4) {
    y = clearBlindRows(builder, node, y, {0, 1, 2});
    return success();
  }
  Expr heads = node.getInt("q_num_heads", 1);
  FailureOr<Expr> width = builder.sizes.divide(y.shape[2], heads, "features");
  if (failed(width))
    return failure();
  Tensor split = reshape(builder, y, {y.shape[0], y.shape[1], heads, *width});
  y = reshape(builder, clearBlindRows(builder, node, split, {0, 2, 1}),
              y.shape);
  return success();
}

LogicalResult lowerAttention(Builder &builder, Node &node) {
  const Tensor *mask = node.find(kMask), *lengths = node.find(kLengths);
  if (failed(checkRank(builder, node[kQuery], "Q", 3, 4)) ||
      (mask && failed(checkRank(builder, *mask, "attn_mask", 1, 4))) ||
      (node.find(kPast) &&
       failed(checkRank(builder, node[kPast], "past_key", 4, 4))) ||
      (lengths &&
       failed(checkRank(builder, *lengths, "nonpad_kv_seqlen", 1, 1))))
    return failure();
  // The body adds masks of its own to this one, and they are f32.
  if (mask && !mask->type.isInteger(1) && !mask->type.isF64())
    node.inputs[kMask] = convert(builder, *mask, builder.ir.getF32Type());
  if (lengths && !node.find(kPast)) {
    for (unsigned input : {kKey, kValue}) {
      const Tensor &cache = node[input];
      if (failed(checkRank(builder, cache, input == kKey ? "K" : "V", 3, 4)) ||
          failed(requireShape(builder, *lengths, cache.shape[0],
                              "nonpad_kv_seqlen")))
        return failure();
      node.inputs[input] = clearUnfilled(builder, cache, *lengths);
    }
    if (node.getInt("is_causal", 0) && failed(alignCausalMask(builder, node)))
      return failure();
  }
  if (failed(node.lowerByDefinition()))
    return failure();
  return mask || lengths ? clearOutputs(builder, node) : success();
}

} // namespace

void addAttention(LoweringTable &table) { table["Attention"] = lowerAttention; }

} // namespace tercet::frontend
