// ONNX Runtime's attention operators, and its rotary embedding.

#include "compiler/import/onnx/emit/Broadcast.h"
#include "compiler/import/onnx/emit/Views.h"
#include "compiler/import/onnx/ops/Lowerings.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;

namespace tercet::onnx_import {
namespace {

/// The dimensions of a tensor whose heads have been split.
enum Dimension : uint8_t { kBatch, kHead, kToken, kWidth };

LogicalResult refuseInputsFrom(Builder &builder, const Node &node,
                               unsigned first) {
  for (unsigned input = first; input < node.inputs.size(); ++input)
    if (node.find(input))
      return builder.error() << "input " << input << " is not supported";
  return success();
}

/// From [batch, token, head * width].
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

/// Changes the score at a [batch, head, token, key].
using Mask =
    function_ref<Scalar(Body &, const Scalar &score, const Scalars &at)>;

/// The queries that share keys become rows of one matrix.
FailureOr<Tensor> attend(Builder &builder, const Node &node, const Tensor &q,
                         const Tensor &k, const Tensor &v, const Tensor *bias,
                         Mask mask) {
  Expr batch = q.shape[kBatch], tokens = q.shape[kToken],
       depth = q.shape[kWidth];
  Expr groups = k.shape[kHead], keys = k.shape[kToken], width = v.shape[kWidth];
  Exprs scoreShape = {batch, q.shape[kHead], tokens, keys};
  FailureOr<Expr> sharers =
      builder.sizes.divide(q.shape[kHead], groups, "heads");
  if (failed(sharers) ||
      failed(requireShape(builder, k, {batch, groups, keys, depth}, "key")) ||
      failed(requireShape(builder, v, {batch, groups, keys, width}, "value")) ||
      (bias && (failed(checkRank(builder, *bias, "attention_bias", 4, 4)) ||
                failed(requireBroadcastsTo(builder, *bias, scoreShape,
                                           "attention_bias")))))
    return failure();

  Type f32 = builder.ir.getF32Type();
  auto multiply = [](Body &in) { return in[0].widen() * in[1].widen(); };
  Expr rows = tokens * *sharers;
  Tensor queries = reshape(
      builder,
      transpose(builder,
                reshape(builder, q, {batch, groups, *sharers, tokens, depth}),
                {0, 1, 3, 2, 4}),
      {batch, groups, rows, depth});
  Tensor scores = reduce(
      builder, {batch, groups, rows, keys, depth}, loopRange(0, 4),
      Combiner::Sum, f32,
      {access(queries, {0, 1, 2, 4}), access(k, {0, 1, 3, 4})}, multiply);
  scores = generate(builder, scores.shape, f32, access(scores), [&](Body &in) {
    Scalars at = in.indices(loopRange(0, 4));
    Scalar each = in.size(*sharers);
    at[kHead] = at[kHead] * each + at[kToken] % each;
    at[kToken] = at[kToken] / each;
    float scale = node.getFloat("scale", 0), cap = node.getFloat("softcap", 0);
    Scalar score = scale != 0
                       ? in[0] * scale
                       : in[0] * (in[0].like(1) /
                                  in.size(depth).to(f32).apply<math::SqrtOp>());
    if (cap > 0)
      score = (score / cap).apply<math::TanhOp>() * cap;
    if (bias) {
      Scalars within;
      for (auto [index, size, whole] :
           llvm::zip_equal(at, bias->shape, scoreShape))
        within.push_back(builder.sizes.proves(equal(size, whole))
                             ? index
                             : index.min(in.size(size) - 1));
      score = score + in.read(*bias, within).widen();
    }
    return mask(in, score, at);
  });
  Tensor mixed = reduce(
      builder, {batch, groups, rows, width, keys}, loopRange(0, 4),
      Combiner::Sum, f32,
      {access(
           convert(builder, lowerUnchecked(builder, "Softmax", scores), v.type),
           {0, 1, 2, 4}),
       access(v, {0, 1, 4, 3})},
      multiply);
  mixed = reshape(builder, convert(builder, mixed, q.type),
                  {batch, groups, tokens, *sharers, width});
  return reshape(builder, transpose(builder, mixed, {0, 2, 1, 3, 4}),
                 {batch, tokens, q.shape[kHead] * width});
}

/// The query, the key and the value, with their heads split.
FailureOr<Tensors> readProjections(Builder &builder, const Node &node) {
  enum Input : uint8_t { kBias = 3 };
  if (!node.find(1) || !node.find(2))
    return builder.error() << "packed keys and values are not supported";
  Tensors parts;
  Expr used;
  for (unsigned input : {0, 1, 2}) {
    FailureOr<Tensor> part = node[input];
    // Keys and values that were projected before have their bias.
    if (input > 0 && part->getRank() == 4) {
      parts.push_back(*part);
      continue;
    }
    if (node.find(kBias) && part->getRank() == 3) {
      Slice own(node[kBias]);
      Expr end = used + part->shape[2];
      if (failed(checkRank(builder, node[kBias], "bias", 1, 1)) ||
          failed(builder.sizes.require(lessEqual(end, own.sizes[0]),
                                       "bias has only {} elements", own.sizes)))
        return failure();
      own.starts[0] = std::exchange(used, end);
      own.sizes[0] = part->shape[2];
      part = lowerUnchecked(builder, "Add",
                            {*part, extractSlice(builder, node[kBias], own)});
    }
    part = splitHeads(builder, *part, node.getInt("num_heads", 0),
                      "input " + std::to_string(input));
    if (failed(part))
      return failure();
    parts.push_back(*part);
  }
  return parts;
}

LogicalResult lowerMultiHeadAttention(Builder &builder, Node &node) {
  enum Input : uint8_t { kPadding = 4, kScoreBias, kPastKey, kPastValue, kEnd };
  FailureOr<Tensors> parts = readProjections(builder, node);
  if (failed(parts) || failed(refuseInputsFrom(builder, node, kEnd)))
    return failure();
  const Tensor &q = (*parts)[0];
  Tensor &k = (*parts)[1], &v = (*parts)[2];
  Expr fresh = k.shape[kToken];
  for (auto [input, part] : {std::pair(kPastKey, &k), {kPastValue, &v}})
    if (node.find(input)) {
      FailureOr<Tensor> all = lowerAs(builder, "Concat", {node[input], *part},
                                      {{"axis", int64_t{kToken}}});
      if (failed(all))
        return failure();
      *part = *all;
    }
  const Tensor *padding = node.find(kPadding);
  if (padding) {
    Exprs shape = {q.shape[kBatch], q.shape[kToken], k.shape[kToken]};
    if (padding->getRank() < 3)
      shape.erase(shape.begin() + 1, shape.end() - (padding->getRank() == 2));
    if (failed(requireShape(builder, *padding, shape, "key_padding_mask")))
      return failure();
  }
  if (failed(node.yield(attend(
          builder, node, q, k, v, node.find(kScoreBias),
          [&](Body &in, Scalar score, const Scalars &at) {
            if (padding) {
              Scalars where = {at[kBatch]};
              llvm::append_range(
                  where, ArrayRef(at).take_back(padding->getRank() - 1));
              Scalar entry = in.read(*padding, where).to(at[0].getType());
              score =
                  (padding->getRank() == 1 ? at.back() < entry : entry > 0)
                      .select(score, score + node.getFloat("mask_filter_value",
                                                           -10000));
            }
            if (!node.getInt("unidirectional", 0))
              return score;
            return (at.back() <= at[kToken] + in.size(k.shape[kToken] - fresh))
                .select(score, -INFINITY);
          }))))
    return failure();
  node.outputs.append({k, v});
  return success();
}

/// The query, the key and the value, with their heads split.
FailureOr<Tensors> readGroups(Builder &builder, const Node &node) {
  int64_t groups = node.getInt("kv_num_heads", 0);
  std::array<Expr, 3> heads = {node.getInt("num_heads", 0), groups, groups};
  bool isPacked = !node.find(1);
  if (groups < 1 || !lessEqual(1, heads[0]).getInt64().value_or(0) ||
      isPacked != !node.find(2))
    return builder.error() << "the heads must be positive, and key and value "
                              "both present or both absent";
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
  Tensor cache =
      pad(builder, past ? *past : builder.createEmpty(shape, fresh.type), none,
          more, Scalar::constant(builder.ir, fresh.type, 0));
  return lowerAs(builder, "TensorScatter", {cache, fresh, starts});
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
  Tensors presents;
  for (unsigned input : {0, 1, 2}) {
    FailureOr<Tensor> part = (*parts)[input];
    if (rotates && input < 2)
      part = rotate(builder, *part,
                    node.find(kPositions) ? node[kPositions]
                                          : countFrom(builder, starts, tokens),
                    node[kCosines], node[kSines],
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
  int64_t window = node.getInt("local_window_size", -1);
  if (failed(node.yield(attend(
          builder, node, (*parts)[0], (*parts)[1], (*parts)[2],
          node.find(kScoreBias),
          [&](Body &in, const Scalar &score, const Scalars &at) {
            Scalar age = in.read(starts, at[kBatch]).to(at[0].getType()) +
                         at[kToken] - at.back();
            return (window > 0 ? (age >= 0) & (age < window) : age >= 0)
                .select(score, -INFINITY);
          }))))
    return failure();
  node.outputs.append(presents);
  return success();
}

} // namespace

void addVendorAttention(LoweringTable &table) {
  table["com.microsoft.GroupQueryAttention"] = lowerGroupQueryAttention;
  table["com.microsoft.MultiHeadAttention"] = lowerMultiHeadAttention;
  table["com.microsoft.RotaryEmbedding"] = lowerRotaryEmbedding;
}

} // namespace tercet::onnx_import
