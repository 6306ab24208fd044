// ONNX Runtime's grouped attention.

#include "compiler/frontend/builder/Views.h"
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
  kEnd
};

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
  for (unsigned input : {kSinks, kKeyScale, kValueScale})
    if (node.find(input))
      return builder.error() << "input " << input << " is not supported";
  if (failed(refuseInputsFrom(builder, node, kEnd)) ||
      failed(requireAttribute(builder, node, "qk_output", 0)) ||
      failed(getChoice(builder, node, "k_quant_type", {"NONE"})) ||
      failed(getChoice(builder, node, "v_quant_type", {"NONE"})))
    return failure();
  if (node.getInt("smooth_softmax", 0) > 0)
    return builder.error() << "smooth_softmax is not supported";
  int64_t window = node.getInt("local_window_size", -1);
  if (window == 0)
    return builder.error() << "a local_window_size of 0 leaves no key";
  if (window > 0 && !node.getInt("causal", 1))
    return builder.error() << "a local window needs causal attention";
  if (node.getInt("sliding_window_cache", 0) &&
      (window < 0 || !node.find(kPastKey) || node.find(kScoreBias)))
    return builder.error() << "sliding_window_cache needs a past and a "
                              "local_window_size, and takes no attention_bias";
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

/// Normalises and rotates the queries or the new keys, as the node asks.
FailureOr<Tensor> prepare(Builder &builder, const Node &node, const Step &step,
                          const Tensor &heads, bool areKeys) {
  FailureOr<Tensor> x = heads;
  if (const Tensor *gain = node.find(areKeys ? kKeyGain : kQueryGain))
    x = lowerAs(builder, "RMSNormalization", {heads, *gain},
                {{"epsilon",
                  node.getFloat(areKeys ? "k_norm_epsilon" : "q_norm_epsilon",
                                node.getFloat("qk_norm_epsilon", 1e-6F))}});
  if (failed(x) || !node.getInt("do_rotary", 0))
    return x;
  FailureOr<Tensor> positions = findPositions(builder, node, step);
  if (failed(positions))
    return failure();
  return rotate(builder, *x, *positions, node[kCosines], node[kSines],
                node.getInt("rotary_interleaved", 0));
}

LogicalResult lowerGroupQueryAttention(Builder &builder, Node &node) {
  FailureOr<Tensors> parts = readGroups(builder, node);
  if (failed(parts) || failed(checkForm(builder, node)))
    return failure();
  Expr batch = (*parts)[0].shape[kBatch], tokens = (*parts)[0].shape[kToken];
  FailureOr<Step> step =
      Step::read(builder, node[kLastPlaces], node[kTotal], batch, tokens);
  if (failed(step) ||
      failed(builder.sizes.requireEqual((*parts)[1].shape[kToken], tokens,
                                        "the length of key")))
    return failure();
  FailureOr<Tensor> queries = prepare(builder, node, *step, (*parts)[0], false);
  FailureOr<Tensor> fresh = prepare(builder, node, *step, (*parts)[1], true);
  if (failed(queries) || failed(fresh))
    return failure();

  int64_t window = node.getInt("local_window_size", -1);
  KvCache cache(builder, *step, window, node.getInt("sliding_window_cache", 0));
  FailureOr<KvCache::Update> keys = cache.append(node.find(kPastKey), *fresh);
  if (failed(keys))
    return failure();
  FailureOr<KvCache::Update> values =
      cache.append(node.find(kPastValue), (*parts)[2]);
  if (failed(values))
    return failure();

  auto apply = [&](Body &in, const Scalar &score, const Scalar &token,
                   const Scalar &key, const Scalar &length) {
    Scalar last = length - 1;
    // A token that pads a prompt sees what the last real one sees.
    if (node.getInt("causal", 1))
      last = last.min(step->getStart(in, length) + token);
    Scalar age = last - key;
    return (window > 0 ? (age >= 0) & (age < window) : age >= 0)
        .select(score, -INFINITY);
  };
  int64_t sharers =
      node.getInt("num_heads", 0) / node.getInt("kv_num_heads", 0);
  if (failed(node.yield(
          attend(builder, node, *queries, cache.readKeys(*keys),
                 cache.readValues(*values), sharers, node.find(kScoreBias),
                 {reshape(builder, keys->lengths, {batch, 1, 1, 1}), apply}))))
    return failure();
  node.outputs.append({keys->present, values->present});
  return success();
}

} // namespace

void addGroupQueryAttention(LoweringTable &table) {
  table["com.microsoft.GroupQueryAttention"] = lowerGroupQueryAttention;
}

} // namespace tercet::frontend
