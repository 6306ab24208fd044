// ONNX Runtime's grouped attention.

#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/generation/Generation.h"
#include "compiler/frontend/onnx/ops/CacheCoding.h"
#include "compiler/frontend/onnx/ops/Heads.h"
#include "compiler/frontend/onnx/ops/KvCache.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"
#include "compiler/frontend/onnx/ops/Rotary.h"

#include <cmath>

using namespace mlir;

namespace tercet::frontend {
namespace {

enum Input : uint8_t {
  kPastKey = 3,
  kPastValue,
  kLastPlaces,
  kTotal,
  kCosines,
  kSines,
  kPositions,
  kScoreBias,
  kSinks,
  kKeyScale,
  kValueScale,
  kQueryGain,
  kKeyGain,
  kCounts
};

constexpr unsigned kScoresOutput = 3;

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

LogicalResult checkForm(Builder &builder, const Node &node) {
  int64_t stage = node.getInt("qk_output", 0);
  if (stage < 0 || stage > 2 || (stage == 0 && node.wantsOutput(kScoresOutput)))
    return builder.error() << "qk_output is " << stage
                           << "; expected 1 or 2 with output_qk";
  if (node.find(kSinks) &&
      failed(requireShape(builder, node[kSinks],
                          Expr(node.getInt("num_heads", 0)), "head_sink")))
    return failure();
  int64_t window = node.getInt("local_window_size", -1);
  if (window == 0)
    return builder.error() << "a local_window_size of 0 leaves no key";
  if (window > 0 && !node.getInt("causal", 1))
    return builder.error() << "a local window needs causal attention";
  if (node.getInt("sliding_window_cache", 0) &&
      (window < 0 || !node.find(kPastKey) || node.find(kScoreBias) ||
       node.wantsOutput(kScoresOutput)))
    return builder.error()
           << "sliding_window_cache needs a past and a "
              "local_window_size, and has no attention_bias or output_qk";
  if (node.getInt("do_rotary", 0) &&
      (!node.find(kCosines) || !node.find(kSines)))
    return builder.error() << "do_rotary needs cos_cache and sin_cache";
  if (!node.find(kPastKey) != !node.find(kPastValue))
    return builder.error() << "past_key and past_value go together";
  if (!node.find(kQueryGain) != !node.find(kKeyGain))
    return builder.error() << "q_norm_weight and k_norm_weight go together";
  return success();
}

/// The position of each new token, as [batch, token].
FailureOr<Tensor> findPositions(Builder &builder, const Node &node,
                                const Step &step) {
  Tensor counted = countFrom(builder, step.starts, step.tokens);
  if (!node.find(kPositions))
    return counted;
  const Tensor &given = node[kPositions];
  if (failed(requireShape(builder, given, counted.shape, "position_ids")))
    return failure();
  // A first prompt counts on from the first position of all.
  return generate(
      builder, counted.shape, counted.type, {access(given), access(counted)},
      [&](Body &in) {
        Scalar first = in.read(given, {in.size(0), in.size(0)});
        return in.size(step.isFirst()).equals(1).select(first + in[1], in[0]);
      });
}

/// Padding gets the position 0, as its own may be past the end of cos_cache.
Tensor clearPadding(Builder &builder, const Tensor &positions,
                    const Step &step) {
  if (!step.counts)
    return positions;
  return generate(
      builder, positions.shape, positions.type,
      {access(positions), access(*step.counts)}, [&](Body &in) {
        return (in.index(1).to(positions.type) < in[1]).select(in[0], 0);
      });
}

/// Normalises and rotates the queries and the new keys, as the node asks.
LogicalResult prepare(Builder &builder, const Node &node,
                      const Tensor &positions, Tensors &parts) {
  for (bool areKeys : {false, true}) {
    FailureOr<Tensor> x = parts[areKeys];
    if (const Tensor *gain = node.find(areKeys ? kKeyGain : kQueryGain))
      x = lowerAs(builder, "RMSNormalization", {*x, *gain},
                  {{"epsilon",
                    node.getFloat(areKeys ? "k_norm_epsilon" : "q_norm_epsilon",
                                  node.getFloat("qk_norm_epsilon", 1e-6F))}});
    if (succeeded(x) && node.getInt("do_rotary", 0))
      x = rotate(builder, *x, positions, node[kCosines], node[kSines],
                 node.getInt("rotary_interleaved", 0));
    if (failed(x))
      return failure();
    parts[areKeys] = *x;
  }
  return success();
}

/// For the keys, and for the values.
FailureOr<std::array<CacheCoding, 2>>
readCodings(Builder &builder, const Node &node, const Tensors &parts) {
  std::array<CacheCoding, 2> codings;
  for (unsigned i : {0, 1}) {
    FailureOr<CacheCoding> coding = CacheCoding::read(
        builder, node, i == 0 ? "k_quant_type" : "v_quant_type",
        node.find(kPastKey + i), node.find(kKeyScale + i), parts[i + 1]);
    if (failed(coding))
      return failure();
    codings[i] = *coding;
  }
  return codings;
}

/// A smooth softmax has sinks of 0.
std::optional<Tensor> findSinks(Builder &builder, const Node &node) {
  if (node.find(kSinks))
    return node[kSinks];
  if (node.getInt("smooth_softmax", 0) != 1)
    return std::nullopt;
  return builder.createFilled(Expr(node.getInt("num_heads", 0)),
                              Scalar::constant(builder.ir, node[0].type, 0));
}

LogicalResult lowerGroupQueryAttention(Builder &builder, Node &node) {
  FailureOr<Tensors> parts = readGroups(builder, node);
  if (failed(parts) || failed(checkForm(builder, node)))
    return failure();
  Expr batch = (*parts)[0].shape[kBatch], tokens = (*parts)[0].shape[kToken];
  FailureOr<Step> step = Step::read(builder, node[kLastPlaces], node[kTotal],
                                    node.find(kCounts), batch, tokens);
  if (failed(step) ||
      failed(builder.sizes.requireEqual((*parts)[1].shape[kToken], tokens,
                                        "the length of key")))
    return failure();
  FailureOr<Tensor> positions = node.getInt("do_rotary", 0)
                                    ? findPositions(builder, node, *step)
                                    : countFrom(builder, step->starts, tokens);
  if (failed(positions) ||
      failed(prepare(builder, node, clearPadding(builder, *positions, *step),
                     *parts)))
    return failure();
  FailureOr<std::array<CacheCoding, 2>> codings =
      readCodings(builder, node, *parts);
  if (failed(codings))
    return failure();
  const CacheCoding &keyCoding = (*codings)[0], &valueCoding = (*codings)[1];

  int64_t window = node.getInt("local_window_size", -1);
  KvCache cache(builder, *step, window, node.getInt("sliding_window_cache", 0));
  FailureOr<KvCache::Update> keys =
      cache.append(node.find(kPastKey), keyCoding.encode(builder, (*parts)[1]));
  if (failed(keys))
    return failure();
  FailureOr<KvCache::Update> values = cache.append(
      node.find(kPastValue), valueCoding.encode(builder, (*parts)[2]));
  if (failed(values))
    return failure();

  auto isSeen = [&](Body &in, const Scalar &token, const Scalar &key,
                    const Scalar &length) {
    Scalar last = length - 1;
    // A token that pads a prompt sees what the last real one sees.
    if (node.getInt("causal", 1))
      last = last.min(step->getStart(in, length) + token);
    Scalar age = last - key;
    return window > 0 ? (age >= 0) & (age < window) : age >= 0;
  };
  auto apply = [&](Body &in, const Scalar &score, const Scalar &token,
                   const Scalar &key, const Scalar &length) {
    return isSeen(in, token, key, length).select(score, -INFINITY);
  };
  int64_t sharers =
      node.getInt("num_heads", 0) / node.getInt("kv_num_heads", 0);
  Tensors stages;
  if (failed(node.yield(
          attend(builder, node, (*parts)[0],
                 keyCoding.decode(builder, cache.readKeys(*keys)),
                 valueCoding.decode(builder, cache.readValues(*values)),
                 sharers, node.find(kScoreBias),
                 {reshape(builder, keys->lengths, {batch, 1, 1, 1}), apply,
                  findSinks(builder, node)},
                 node.wantsOutput(kScoresOutput) ? &stages : nullptr))))
    return failure();
  node.outputs.append({keys->present, values->present});
  if (stages.empty())
    return success();
  const Tensor &shown = stages[node.getInt("qk_output", 0) - 1];
  return node.yield(generate(
      builder, shown.shape, node[0].type,
      {access(shown), access(keys->lengths)}, [&](Body &in) {
        Scalar key = in.index(kWidth);
        return isSeen(in, in.index(kToken), key, in[1].to(key.getType()))
            .select(in[0], 0);
      }));
}

} // namespace

LogicalResult lowerPagedAttention(Builder &builder, Node &node,
                                  Generation &generation) {
  FailureOr<Tensors> parts = readGroups(builder, node);
  if (failed(parts) || failed(checkForm(builder, node)) ||
      failed(requireAttribute(builder, node, "causal", 1)))
    return failure();
  if (!node.find(kPastKey) || node.find(kScoreBias) || node.find(kCounts) ||
      node.wantsOutput(kScoresOutput))
    return builder.error() << "a paged cache needs a past, and has no "
                              "attention_bias, query_seqlens or output_qk";
  Expr tokens = generation.getTokens().shape[0],
       groups = node.getInt("kv_num_heads", 0),
       heads = node.getInt("num_heads", 0);
  std::optional<int64_t> width = (*parts)[0].shape[kWidth].getInt64();
  if (!width)
    return builder.error() << "the heads must have a fixed size";
  for (auto [i, part] : llvm::enumerate(*parts))
    if (failed(requireShape(builder, part,
                            {1, i == 0 ? heads : groups, tokens, *width},
                            "input " + std::to_string(i))))
      return failure();
  FailureOr<std::array<CacheCoding, 2>> codings =
      readCodings(builder, node, *parts);
  if (failed(codings) ||
      failed(prepare(builder, node,
                     reshape(builder, generation.getPositions(), {1, tokens}),
                     *parts)))
    return failure();

  auto byToken = [&](const Tensor &part, ArrayRef<Expr> shape) {
    return reshape(builder,
                   transpose(builder, part, {kBatch, kToken, kHead, kWidth}),
                   shape);
  };
  auto toCached = [&](unsigned i) {
    const CacheCoding &coding = (*codings)[i];
    return Cached{byToken(coding.round(builder, (*parts)[i + 1]),
                          {tokens, groups, *width}),
                  coding.scales};
  };
  float scale = node.getFloat("scale", 0);
  Tensor queries =
      byToken(convert(builder, (*parts)[0], builder.ir.getF32Type()),
              {tokens, groups, floorDiv(heads, groups), *width});
  FailureOr<Tensor> mixed = generation.attend(
      queries, toCached(0), toCached(1), (*codings)[0].element,
      {.scale = scale != 0 ? scale : 1 / std::sqrt(*width),
       .cap = node.getFloat("softcap", 0),
       .window = std::max<int64_t>(node.getInt("local_window_size", -1), 0),
       .sinks = findSinks(builder, node)});
  if (failed(mixed))
    return failure();
  node.outputs = {reshape(builder, convert(builder, *mixed, node[0].type),
                          {1, tokens, heads * *width}),
                  node[kPastKey], node[kPastValue]};
  return success();
}

void addGroupQueryAttention(LoweringTable &table) {
  table["com.microsoft.GroupQueryAttention"] = lowerGroupQueryAttention;
}

} // namespace tercet::frontend
