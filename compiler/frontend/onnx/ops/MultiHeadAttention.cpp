// ONNX Runtime's attention with as many heads of keys as of queries.

#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Heads.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

#include <cmath>

using namespace mlir;

namespace tercet::frontend {
namespace {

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
  // With other counts, it is not defined which key is a query's own.
  bool isCausal = node.getInt("unidirectional", 0);
  Expr tokens = q.shape[kToken], fresh = k.shape[kToken];
  if (isCausal && failed(builder.sizes.require(
                      either(lessEqual(tokens, 1), equal(tokens, fresh)),
                      "unidirectional attention has {} queries but {} new keys",
                      {tokens, fresh})))
    return failure();
  for (auto [input, part] : {std::pair(kPastKey, &k), {kPastValue, &v}})
    if (node.find(input)) {
      FailureOr<Tensor> all = lowerAs(builder, "Concat", {node[input], *part},
                                      {{"axis", int64_t{kToken}}});
      if (failed(all))
        return failure();
      *part = *all;
    }
  const Tensor *padding = node.find(kPadding);
  auto apply = [&](Body &in, Scalar score, const Scalar &token,
                   const Scalar &key, const Scalar &entry) {
    if (padding)
      score = (padding->getRank() == 1 ? key < entry : entry > 0)
                  .select(score,
                          score + node.getFloat("mask_filter_value", -10000));
    if (!isCausal)
      return score;
    return (key <= token + in.size(k.shape[kToken] - tokens))
        .select(score, -INFINITY);
  };
  Mask mask{.apply = apply};
  if (padding) {
    unsigned rank = padding->getRank();
    Exprs shape = {q.shape[kBatch], tokens, k.shape[kToken]};
    if (rank < 3)
      shape.erase(shape.begin() + 1, shape.end() - (rank == 2));
    if (failed(requireShape(builder, *padding, shape, "key_padding_mask")))
      return failure();
    mask.entries = reshape(builder, *padding,
                           {shape.front(), 1, rank == 3 ? tokens : 1,
                            rank > 1 ? shape.back() : 1});
  }
  if (failed(node.yield(
          attend(builder, node, q, k, v, 1, node.find(kScoreBias), mask))))
    return failure();
  node.outputs.append({k, v});
  return success();
}

/// MultiHeadAttention of one projection, whose keys and values are stacked.
/// `project` multiplies the input by the weights.
LogicalResult lowerProjected(Builder &builder, Node &node,
                             function_ref<FailureOr<Tensor>()> project) {
  enum Input : uint8_t {
    kWeights = 1,
    kBias,
    kPadding,
    kPast,
    kScoreBias,
    kEnd
  };
  if (failed(checkRank(builder, node[0], "input", 3, 3)) ||
      failed(checkRank(builder, node[kWeights], "weights", 2, 2)) ||
      failed(requireAttribute(builder, node, "do_rotary", 0)) ||
      failed(requireAttribute(builder, node, "past_present_share_buffer", 0)) ||
      failed(refuseInputsFrom(builder, node, kEnd)))
    return failure();
  FailureOr<Tensor> all = project();
  if (succeeded(all) && node.find(kBias))
    all = lowerAs(builder, "Add", {*all, node[kBias]});
  if (failed(all) || failed(checkRank(builder, *all, "the projection", 3, 3)))
    return failure();
  Exprs widths = llvm::to_vector_of<Expr, 2>(node.getInts("qkv_hidden_sizes"));
  if (widths.empty())
    widths.assign(3, floorDiv(all->shape[2], 3));
  if (widths.size() != 3)
    return builder.error() << "qkv_hidden_sizes must have 3 entries";
  if (failed(builder.sizes.requireEqual(all->shape[2],
                                        widths[0] + widths[1] + widths[2],
                                        "the last size of weights")))
    return failure();

  Node inner{.attributes = node.attributes};
  Slice own(*all);
  for (const Expr &width : widths) {
    if (failed(builder.sizes.require(less(0, width), "a hidden size is {}",
                                     width)))
      return failure();
    own.sizes[2] = width;
    inner.inputs.emplace_back(extractSlice(builder, *all, own));
    own.starts[2] = own.starts[2] + width;
  }
  node.inputs.resize(kEnd);
  inner.inputs.append(
      {std::nullopt, node.inputs[kPadding], node.inputs[kScoreBias]});
  if (const Tensor *past = node.find(kPast)) {
    if (failed(checkRank(builder, *past, "past", 5, 5)) ||
        failed(builder.sizes.requireEqual(past->shape[0], 2,
                                          "the first size of past")))
      return failure();
    inner.inputs.append(
        {pick(builder, *past, 0, 0), pick(builder, *past, 0, 1)});
  }
  if (failed(lowerMultiHeadAttention(builder, inner)))
    return failure();
  node.outputs = {inner.outputs.front()};
  if (!node.wantsOutput(1))
    return success();
  Tensors halves;
  for (const Tensor &half : llvm::drop_begin(inner.outputs)) {
    Exprs shape = half.shape;
    shape.insert(shape.begin(), 1);
    halves.push_back(reshape(builder, half, shape));
  }
  return node.yield(lowerAs(builder, "Concat", halves, {{"axis", int64_t{0}}}));
}

LogicalResult lowerAttention(Builder &builder, Node &node) {
  return lowerProjected(builder, node, [&] {
    return lowerAs(builder, "MatMul", {node[0], node[1]});
  });
}

LogicalResult lowerQAttention(Builder &builder, Node &node) {
  enum Input : uint8_t {
    kInput,
    kWeights,
    kBias,
    kInputScale,
    kWeightScale,
    kPadding,
    kInputZero,
    kWeightZero,
    kPast
  };
  auto given = node.inputs;
  given.resize(kPast + 1);
  node.inputs = {given[kInput], given[kWeights], given[kBias], given[kPadding],
                 given[kPast]};
  return lowerProjected(builder, node, [&]() -> FailureOr<Tensor> {
    Node product{.inputs = {given[kInput], given[kWeights], given[kInputScale],
                            given[kWeightScale], given[kInputZero],
                            given[kWeightZero]}};
    if (failed(getLowerings().at("com.microsoft.MatMulIntegerToFloat")(
            builder, product)))
      return failure();
    return product.outputs[0];
  });
}

} // namespace

void addMultiHeadAttention(LoweringTable &table) {
  table["com.microsoft.Attention"] = lowerAttention;
  table["com.microsoft.MultiHeadAttention"] = lowerMultiHeadAttention;
  table["com.microsoft.QAttention"] = lowerQAttention;
}

} // namespace tercet::frontend
