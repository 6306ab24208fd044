// Operators that are lowered by ONNX's function body, with the inputs changed
// where that body would go wrong.

#include "compiler/frontend/builder/Loops.h"
#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// The sum of 16-bit losses may overflow where their mean does not.
LogicalResult lowerLoss(Builder &builder, Node &node) {
  Type type = node[0].type;
  for (std::optional<Tensor> &input : node.inputs)
    if (input)
      input = convert(builder, *input, getWideType(input->type));
  if (failed(node.lowerByDefinition()))
    return failure();
  for (auto [output, isWanted] : llvm::zip(node.outputs, node.wantedOutputs))
    if (isWanted)
      output = convert(builder, output, type);
  return success();
}

/// The body takes only i64 sizes.
LogicalResult lowerCenterCropPad(Builder &builder, Node &node) {
  int64_t i64 = getDataType(builder.ir.getI64Type());
  node.inputs[1] = lowerUnchecked(builder, "Cast", node[1], {{"to", i64}});
  return node.lowerByDefinition();
}

LogicalResult lowerAttention(Builder &builder, Node &node) {
  enum Input : uint8_t { kKey = 1, kValue, kMask, kPast, kLengths = 6 };
  // The body adds masks of its own to this one, and they are f32.
  if (const Tensor *mask = node.find(kMask);
      mask && !mask->type.isInteger(1) && !mask->type.isF64())
    node.inputs[kMask] = convert(builder, *mask, builder.ir.getF32Type());
  if (!node.find(kLengths) || node.find(kPast))
    return node.lowerByDefinition();

  // Masking a score does not stop a NaN in the unfilled part of a cache.
  for (unsigned input : {kKey, kValue}) {
    const Tensor &cache = node[input];
    if (failed(checkRank(builder, cache, input == kKey ? "K" : "V", 3, 4)) ||
        failed(requireShape(builder, node[kLengths], cache.shape[0],
                            "nonpad_kv_seqlen")))
      return failure();
    node.inputs[input] =
        generate(builder, cache.shape, cache.type,
                 {access(cache), access(node[kLengths])}, [&](Body &in) {
                   Scalar place =
                       in.index(cache.getRank() - 2).to(in[1].getType());
                   return (place < in[1]).select(in[0], 0);
                 });
  }
  return node.lowerByDefinition();
}

} // namespace

void addDefinitions(LoweringTable &table) {
  table["Attention"] = lowerAttention;
  table["CenterCropPad"] = lowerCenterCropPad;
  table["NegativeLogLikelihoodLoss"] = lowerLoss;
  table["SoftmaxCrossEntropyLoss"] = lowerLoss;
}

} // namespace tercet::frontend
