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

} // namespace

void addDefinitions(LoweringTable &table) {
  table["CenterCropPad"] = lowerCenterCropPad;
  table["NegativeLogLikelihoodLoss"] = lowerLoss;
  table["SoftmaxCrossEntropyLoss"] = lowerLoss;
}

} // namespace tercet::frontend
