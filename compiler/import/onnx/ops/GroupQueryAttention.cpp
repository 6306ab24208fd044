// ONNX Runtime's grouped attention, and the rotary embedding that it can apply.

#include "compiler/import/onnx/emit/Views.h"
#include "compiler/import/onnx/ops/Heads.h"
#include "compiler/import/onnx/ops/Lowerings.h"

#include <cmath>

using namespace mlir;

namespace tercet::onnx_import {
namespace {

Tensor mergeHeads(Builder &builder, const Tensor &x) {
  return reshape(
      builder, transpose(builder, x, {0, 2, 1, 3}),
      {x.shape[kBatch], x.shape[kToken], x.shape[kHead] * x.shape[kWidth]});
}

/// Turns pairs among the first elements of each head, as many as the tables
/// have angles. `positions` is [batch, token].
FailureOr<Tensor> rotate(Builder &builder, const Tensor &x,
                         const Tensor &positions, const Tensor &cosines,
                         const Tensor &sines, bool isInterleaved) {
  if (failed(checkRank(builder, cosines, "cos_cache", 2, 2)) ||
      failed(requireShape(builder, sines, cosines.shape, "sin_cache")) ||
      failed(requireShape(builder, positions,
                          {x.shape[kBatch], x.shape[kToken]}, "position_ids")))
    return failure();
  Expr pairs = cosines.shape[1];
  if (failed(builder.sizes.require(between(1, pairs * 2, x.shape[kWidth]),
                                   "cos_cache has {} angles for a head of {}",
                                   {pairs, x.shape[kWidth]})))
    return failure();
  return generate(
      builder, x.shape, x.type,
      {access(x), access(positions, {kBatch, kToken})}, [&](Body &in) {
        Scalars at = in.indices(loopRange(0, 4));
        Scalar half = in.size(pairs), own = at[kWidth].min(half * 2 - 1);
        Scalar isFirst = isInterleaved ? (own & 1).equals(0) : own < half;
        Scalar distance = isInterleaved ? own.like(1) : half;
        Scalar isTurned = at[kWidth].equals(own);
        at[kWidth] = isFirst.select(own + distance, own - distance);
        Scalars angle = {
            in.checkIndex(in[1], cosines.shape[0], /*wraps=*/false),
            isInterleaved ? own / 2 : own.min(at[kWidth])};
        Scalar across = in.read(x, at).widen() * in.read(sines, angle).widen();
        return isTurned.select(in[0].widen() * in.read(cosines, angle).widen() +
                                   isFirst.select(-across, across),
                               in[0].widen());
      });
}

/// Counts on from one start for each sequence.
Tensor countFrom(Builder &builder, const Tensor &starts, const Expr &tokens) {
  Type i64 = builder.ir.getI64Type();
  return generate(
      builder, {starts.shape[0], tokens}, i64, access(starts),
      [&](Body &in) { return in[0].to(i64) + in.index(1).to(i64); });
}

LogicalResult lowerRotaryEmbedding(Builder &builder, Node &node) {
  if (failed(checkRank(builder, node[0], "input", 3, 4)) ||
      failed(checkRank(builder, node[2], "cos_cache", 2, 2)))
    return failure();
  if (node.getFloat("scale", 1) != 1)
    return builder.error() << "a scale other than 1 is not supported";
  Expr turned = node[2].shape[1] * 2;
  FailureOr<Tensor> x = node[0];
  if (x->getRank() == 3) {
    FailureOr<Expr> heads = Expr(node.getInt("num_heads", 0));
    if (*heads == 0)
      heads = builder.sizes.divide(x->shape[2], max(turned, 1), "features");
    if (failed(heads))
      return failure();
    x = splitHeads(builder, node[0], *heads, "input");
    if (failed(x))
      return failure();
  }
  int64_t stated = node.getInt("rotary_embedding_dim", 0);
  if (failed(builder.sizes.requireEqual(turned,
                                        stated ? stated : x->shape[kWidth],
                                        "twice the last size of cos_cache")))
    return failure();
  Tensor positions = node[1];
  if (positions.getRank() == 1) {
    if (failed(requireShape(builder, positions, Expr(1), "position_ids")))
      return failure();
    positions = countFrom(builder, expand(builder, positions, x->shape[kBatch]),
                          x->shape[kToken]);
  }
  x = rotate(builder, *x, positions, node[2], node[3],
             node.getInt("interleaved", 0));
  if (failed(x))
    return failure();
  return node.yield(node[0].getRank() == 3 ? mergeHeads(builder, *x) : *x);
}

/// The query, the key and the value, with their heads split.
FailureOr<Tensors> readGroups(Builder &builder, const Node &node) {
  int64_t queries = node.getInt("num_heads", 0),
          groups = node.getInt("kv_num_heads", 0);
  std::array<Expr, 3> heads = {queries, groups, groups};
  bool isPacked = !node.find(1);
  if (groups < 1 || queries < 1 || queries % groups != 0)
    return builder.error()
           << "num_heads must be a positive multiple of kv_num_heads";
  if (isPacked != !node.find(2))
    return builder.error() << "key and value go together";
  Tensors parts;
  Expr used;
  for (unsigned input : {0, 1, 2}) {
    FailureOr<Tensor> part =
        splitHeads(builder, node[isPacked ? 0 : input],
                   isPacked ? heads[0] + heads[1] + heads[2] : heads[input],
                   "input " + std::to_string(input));
    if (failed(part))
      return failure();
    Slice own(*part);
    own.starts[kHead] = isPacked ? std::exchange(used, used + heads[input]) : 0;
    own.sizes[kHead] = heads[input];
    parts.push_back(extractSlice(builder, *part, own));
  }
  return parts;
}

/// Writes `fresh` at `starts` of a cache, which first grows to `total`.
FailureOr<Tensor> append(Builder &builder, const Tensor *past,
                         const Tensor &fresh, const Tensor &starts,
                         const Expr &total) {
  Exprs shape = fresh.shape, none(4, 0), more(4, 0);
  if (past && failed(checkRank(builder, *past, "the past", 4, 4)))
    return failure();
  shape[kToken] = past ? past->shape[kToken] : 0;
  more[kToken] = max(total - shape[kToken], 0);
  Tensor cache = past ? *past : builder.createEmpty(shape, fresh.type);
  // Only a cache that is not padded can be updated in place.
  Subgraph keep = [&](ArrayRef<Tensor>) { return Tensors{cache}; };
  Subgraph grow = [&](ArrayRef<Tensor>) {
    return Tensors{pad(builder, cache, none, more,
                       Scalar::constant(builder.ir, fresh.type, 0))};
  };
  Expr fits =
      past ? builder.sizes.simplify(lessEqual(total, shape[kToken])) : 0;
  Tensor roomy = lowerUnchecked(
      builder, "If", Tensor::ofElements(builder.ir.getI1Type(), {}, {fits}),
      {{"then_branch", keep}, {"else_branch", grow}});
  roomy.shape = cache.shape;
  roomy.shape[kToken] = max(total, shape[kToken]);
  return lowerAs(builder, "TensorScatter", {roomy, fresh, starts});
}

LogicalResult lowerGroupQueryAttention(Builder &builder, Node &node) {
  enum Input : uint8_t {
    kPastKey = 3,
    kLast = 5,
    kTotal,
    kCosines,
    kSines,
    kPositions,
    kScoreBias,
    kEnd
  };
  FailureOr<Tensors> parts = readGroups(builder, node);
  FailureOr<Expr> total =
      builder.readInteger(node[kTotal], "total_sequence_length");
  if (failed(parts) || failed(total) ||
      failed(refuseInputsFrom(builder, node, kEnd)))
    return failure();
  bool rotates = node.getInt("do_rotary", 0);
  if (node.getInt("smooth_softmax", 0) > 0)
    return builder.error() << "smooth_softmax is not supported";
  int64_t window = node.getInt("local_window_size", -1);
  if (window == 0)
    return builder.error() << "a local_window_size of 0 leaves no key";
  if (rotates && (!node.find(kCosines) || !node.find(kSines)))
    return builder.error() << "do_rotary needs cos_cache and sin_cache";
  Expr batch = (*parts)[0].shape[kBatch], tokens = (*parts)[0].shape[kToken];
  if (failed(builder.sizes.requireEqual(symbolic::product(node[kLast].shape),
                                        batch, "the size of seqlens_k")) ||
      failed(builder.sizes.requireEqual((*parts)[1].shape[kToken], tokens,
                                        "the length of key")) ||
      failed(builder.sizes.require(
          lessEqual(tokens, *total),
          "total_sequence_length is {}, but there are {} new tokens",
          {*total, tokens})))
    return failure();

  // A first prompt may be padded at its end. Later, every token counts.
  Tensor starts =
      generate(builder, batch, builder.ir.getI64Type(),
               access(reshape(builder, node[kLast], batch)), [&](Body &in) {
                 Scalar before = in.size(*total - tokens);
                 Scalar start =
                     in[0].to(before.getType()) + 1 - in.size(tokens);
                 return in.checkIndex(before.equals(0).select(before, start),
                                      *total - tokens + 1, /*wraps=*/false);
               });
  Tensor positions = countFrom(builder, starts, tokens);
  if (rotates && node.find(kPositions)) {
    if (failed(requireShape(builder, node[kPositions], positions.shape,
                            "position_ids")))
      return failure();
    // A first prompt counts on from the first position of all.
    positions =
        generate(builder, positions.shape, positions.type,
                 {access(node[kPositions]), access(positions)}, [&](Body &in) {
                   Scalar first =
                       in.read(node[kPositions], {in.size(0), in.size(0)});
                   return in.size(*total - tokens)
                       .equals(0)
                       .select(first + in[1], in[0]);
                 });
  }
  Tensors presents;
  for (unsigned input : {0, 1, 2}) {
    FailureOr<Tensor> part = (*parts)[input];
    if (rotates && input < 2)
      part = rotate(builder, *part, positions, node[kCosines], node[kSines],
                    node.getInt("rotary_interleaved", 0));
    if (succeeded(part) && input > 0)
      part = append(builder, node.find(kPastKey + input - 1), *part, starts,
                    *total);
    if (failed(part))
      return failure();
    Slice used(*part);
    if (input > 0) {
      presents.push_back(*part);
      used.sizes[kToken] = *total;
    }
    (*parts)[input] = extractSlice(builder, *part, used);
  }
  auto apply = [&](Body &, const Scalar &score, const Scalar &token,
                   const Scalar &key, const Scalar &entry) {
    Scalar age = entry + token - key;
    return (window > 0 ? (age >= 0) & (age < window) : age >= 0)
        .select(score, -INFINITY);
  };
  int64_t sharers =
      node.getInt("num_heads", 0) / node.getInt("kv_num_heads", 0);
  if (failed(node.yield(
          attend(builder, node, (*parts)[0], (*parts)[1], (*parts)[2], sharers,
                 node.find(kScoreBias),
                 {reshape(builder, starts, {batch, 1, 1, 1}), apply}))))
    return failure();
  node.outputs.append(presents);
  return success();
}

} // namespace

void addGroupQueryAttention(LoweringTable &table) {
  table["com.microsoft.GroupQueryAttention"] = lowerGroupQueryAttention;
  table["com.microsoft.RotaryEmbedding"] = lowerRotaryEmbedding;
}

} // namespace tercet::onnx_import
