// Operators of ONNX Runtime that stand for a few of ONNX's own.

#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// Adds the inputs that are present, in at least f32.
FailureOr<Tensor> addInputs(Builder &builder, const Node &node,
                            ArrayRef<unsigned> inputs) {
  Tensors terms;
  for (unsigned input : inputs)
    if (node.find(input))
      terms.push_back(convert(builder, node[input], getWideType(node[0].type)));
  return lowerAs(builder, "Sum", terms);
}

LogicalResult lowerGelu(StringRef form, Builder &builder, Node &node) {
  FailureOr<Tensor> sum = addInputs(builder, node, {0, 1});
  if (failed(sum))
    return failure();
  return node.yield(convert(
      builder,
      lowerUnchecked(builder, "Gelu", *sum, {{"approximate", form.str()}}),
      node[0].type));
}

LogicalResult lowerQuickGelu(Builder &builder, Node &node) {
  return node.yield(lowerAs(builder, "Swish", node[0],
                            {{"alpha", node.getFloat("alpha", 1.702F)}}));
}

/// Gives the type of the node's gain, which is the first of `parameters`.
FailureOr<Tensor> normalize(Builder &builder, const Node &node, StringRef name,
                            const Tensor &sum, ArrayRef<unsigned> parameters) {
  Tensors inputs = {sum};
  for (unsigned input : parameters)
    if (node.find(input))
      inputs.push_back(convert(builder, node[input], sum.type));
  FailureOr<Tensor> result = lowerAs(
      builder, name, inputs, {{"epsilon", node.getFloat("epsilon", 1e-12F)}});
  if (failed(result))
    return failure();
  return convert(builder, *result, node[parameters.front()].type);
}

LogicalResult lowerSkipNormalization(bool isCentred, Builder &builder,
                                     Node &node) {
  if (node.wantsOutput(1) || node.wantsOutput(2))
    return builder.error()
           << "the outputs mean and inv_std_var are not supported";
  FailureOr<Tensor> sum = addInputs(builder, node, {0, 1, isCentred ? 4U : 3U});
  if (failed(sum) ||
      failed(node.yield(
          isCentred
              ? normalize(builder, node, "LayerNormalization", *sum, {2, 3})
              : normalize(builder, node, "RMSNormalization", *sum, {2}))))
    return failure();
  node.outputs.append({{}, {}, convert(builder, *sum, node[0].type)});
  return success();
}

LogicalResult lowerEmbedNormalization(Builder &builder, Node &node) {
  enum Input : uint8_t {
    kIds,
    kSegments,
    kWordTable,
    kPositionTable,
    kSegmentTable,
    kGain,
    kShift,
    kMask,
    kPositions
  };
  node.inputs.resize(kPositions + 1);
  const Tensor &ids = node[kIds];
  if (failed(checkRank(builder, ids, "input_ids", 2, 2)) ||
      (node.find(kMask) &&
       failed(requireShape(builder, node[kMask], ids.shape, "mask"))))
    return failure();
  if (!node.find(kSegments) != !node.find(kSegmentTable))
    return builder.error() << "segment_ids and segment_embedding go together";
  if (!node.find(kPositions))
    node.inputs[kPositions] =
        generate(builder, ids.shape[1], builder.ir.getI64Type(), {},
                 [](Body &in) { return in.index(0); });
  Tensors rows;
  for (auto [table, indices] : {std::pair(kWordTable, kIds),
                                {kPositionTable, kPositions},
                                {kSegmentTable, kSegments}})
    if (node.find(table)) {
      if (failed(checkRank(builder, node[table], "a table", 2, 2)))
        return failure();
      // Unlike Gather's, these indices do not count from the end.
      Tensor checked = generate(
          builder, node[indices].shape, node[indices].type,
          access(node[indices]), [&](Body &in) {
            return in.checkIndex(in[0], node[table].shape[0], /*wraps=*/false);
          });
      FailureOr<Tensor> row =
          lowerAs(builder, "Gather", {node[table], checked});
      if (failed(row))
        return failure();
      rows.push_back(convert(builder, *row, builder.ir.getF32Type()));
    }
  FailureOr<Tensor> sum = lowerAs(builder, "Sum", rows);
  if (failed(sum) ||
      failed(node.yield(normalize(builder, node, "LayerNormalization", *sum,
                                  {kGain, kShift}))))
    return failure();
  node.outputs.push_back(
      node.find(kMask)
          ? reduce(builder, ids.shape, {0}, Combiner::Sum, ids.type,
                   access(node[kMask]),
                   [](Body &in) { return in[0].equals(1); })
          : builder.createFilled(ids.shape[0],
                                 Scalar::constant(builder.ir, ids.type, 0)));
  return node.yield(convert(builder, *sum, node[kGain].type));
}

LogicalResult lowerFusedMatMul(Builder &builder, Node &node) {
  Tensors factors;
  for (const auto &[input, name] :
       {std::pair<unsigned, std::string>(0, "A"), {1, "B"}}) {
    Loops order = loopRange(0, node[input].getRank());
    if (order.size() >= 2 && node.getInt("transBatch" + name, 0))
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (order.size() >= 2 && node.getInt("trans" + name, 0))
      std::reverse(order.end() - 2, order.end());
    factors.push_back(transpose(builder, node[input], order));
  }
  // The product is rounded only once alpha has scaled it.
  FailureOr<Tensor> product = multiplyMatrices(builder, factors[0], factors[1]);
  if (failed(product))
    return failure();
  return node.yield(
      generate(builder, product->shape, node[0].type, access(*product),
               [&](Body &in) { return in[0] * node.getFloat("alpha", 1); }));
}

LogicalResult lowerMatMulIntegerToFloat(Builder &builder, Node &node) {
  enum Input : uint8_t {
    kLeftScale = 2,
    kRightScale,
    kLeftZero,
    kRightZero,
    kBias
  };
  node.inputs.resize(kBias + 1);
  Node product{.inputs = {node[0], node[1], node.inputs[kLeftZero],
                          node.inputs[kRightZero]}};
  if (failed(getLowerings().at("MatMulInteger")(builder, product)))
    return failure();
  Type f32 = builder.ir.getF32Type();
  FailureOr<Tensor> result =
      lowerAs(builder, "Mul",
              {convert(builder, node[kLeftScale], f32),
               convert(builder, node[kRightScale], f32)});
  if (succeeded(result))
    result = lowerAs(builder, "Mul",
                     {convert(builder, product.outputs[0], f32), *result});
  if (succeeded(result) && node.find(kBias))
    result =
        lowerAs(builder, "Add", {*result, convert(builder, node[kBias], f32)});
  return failed(result)
             ? failure()
             : node.yield(convert(builder, *result, node[kLeftScale].type));
}

LogicalResult lowerDynamicQuantizeMatMul(Builder &builder, Node &node) {
  Node left{.inputs = {node[0]}, .wantedOutputs = {true, true, true}};
  if (failed(getLowerings().at("DynamicQuantizeLinear")(builder, left)))
    return failure();
  // Each of its outputs goes before the like input for B.
  node.inputs.resize(5);
  node.inputs = {left.outputs[0], node[1],        left.outputs[1], node[2],
                 left.outputs[2], node.inputs[3], node.inputs[4]};
  return lowerMatMulIntegerToFloat(builder, node);
}

} // namespace

void addVendorFusions(LoweringTable &table) {
  table["SimplifiedLayerNormalization"] = table.lookup("RMSNormalization");
  table["com.microsoft.BiasGelu"] = std::bind_front(lowerGelu, "none");
  table["com.microsoft.DynamicQuantizeMatMul"] = lowerDynamicQuantizeMatMul;
  table["com.microsoft.EmbedLayerNormalization"] = lowerEmbedNormalization;
  table["com.microsoft.FastGelu"] = std::bind_front(lowerGelu, "tanh");
  table["com.microsoft.FusedMatMul"] = lowerFusedMatMul;
  table["com.microsoft.Gelu"] = std::bind_front(lowerGelu, "none");
  table["com.microsoft.MatMulIntegerToFloat"] = lowerMatMulIntegerToFloat;
  table["com.microsoft.QuickGelu"] = lowerQuickGelu;
  table["com.microsoft.SkipLayerNormalization"] =
      std::bind_front(lowerSkipNormalization, true);
  table["com.microsoft.SkipSimplifiedLayerNormalization"] =
      std::bind_front(lowerSkipNormalization, false);
}

} // namespace tercet::frontend
