// Operators of ONNX Runtime that stand for a few of ONNX's own.

#include "compiler/import/onnx/emit/Loops.h"
#include "compiler/import/onnx/ops/Lowerings.h"

using namespace mlir;

namespace tercet::onnx_import {
namespace {

/// Adds the inputs that are present, in f32.
FailureOr<Tensor> addInputs(Builder &builder, const Node &node,
                            ArrayRef<unsigned> inputs) {
  Tensors terms;
  for (unsigned input : inputs)
    if (node.find(input))
      terms.push_back(convert(builder, node[input], builder.ir.getF32Type()));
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

LogicalResult lowerSkipNormalization(bool isCentred, Builder &builder,
                                     Node &node) {
  if (node.wantsOutput(1) || node.wantsOutput(2))
    return builder.error()
           << "the outputs mean and inv_std_var are not supported";
  FailureOr<Tensor> sum = addInputs(builder, node, {0, 1, isCentred ? 4U : 3U});
  if (failed(sum))
    return failure();
  Tensors inputs = {*sum, convert(builder, node[2], sum->type)};
  if (isCentred && node.find(3))
    inputs.push_back(convert(builder, node[3], sum->type));
  FailureOr<Tensor> result =
      lowerAs(builder, isCentred ? "LayerNormalization" : "RMSNormalization",
              inputs, {{"epsilon", node.getFloat("epsilon", 1e-12F)}});
  if (failed(result))
    return failure();
  node.outputs = {convert(builder, *result, node[0].type),
                  {},
                  {},
                  convert(builder, *sum, node[0].type)};
  return success();
}

} // namespace

void addVendorFusions(LoweringTable &table) {
  table["SimplifiedLayerNormalization"] = table.lookup("RMSNormalization");
  table["com.microsoft.BiasGelu"] = std::bind_front(lowerGelu, "none");
  table["com.microsoft.FastGelu"] = std::bind_front(lowerGelu, "tanh");
  table["com.microsoft.Gelu"] = std::bind_front(lowerGelu, "none");
  table["com.microsoft.QuickGelu"] = lowerQuickGelu;
  table["com.microsoft.SkipLayerNormalization"] =
      std::bind_front(lowerSkipNormalization, true);
  table["com.microsoft.SkipSimplifiedLayerNormalization"] =
      std::bind_front(lowerSkipNormalization, false);
}

} // namespace tercet::onnx_import
