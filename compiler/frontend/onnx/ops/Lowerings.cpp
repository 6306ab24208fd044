#include "compiler/frontend/onnx/ops/Lowerings.h"

namespace tercet::frontend {

const LoweringTable &getLowerings() {
  static const LoweringTable table = [] {
    LoweringTable table;
    for (auto add : {addActivations,
                     addAttention,
                     addBinaryOps,
                     addContractions,
                     addControlFlow,
                     addConvolutions,
                     addDefinitions,
                     addDetection,
                     addDeterminant,
                     addFlexAttention,
                     addFourierTransforms,
                     addGatherBlockQuantized,
                     addGathers,
                     addGenerators,
                     addGridSample,
                     addGroupQueryAttention,
                     addIntegerProducts,
                     addIterations,
                     addMatMulNBits,
                     addMelWeights,
                     addMixtureOfExperts,
                     addMultiHeadAttention,
                     addNormalizations,
                     addPadding,
                     addPatches,
                     addPools,
                     addQuantization,
                     addRandomOps,
                     addRearrangements,
                     addRecurrences,
                     addReductions,
                     addReshapes,
                     addResize,
                     addRotaryEmbedding,
                     addScans,
                     addScatters,
                     addSelections,
                     addSequences,
                     addSlices,
                     addUnaryOps,
                     addVendorFusions,
                     addVendorQuantized})
      add(table);
    return table;
  }();
  return table;
}

mlir::FailureOr<Tensor> lowerAs(Builder &builder, llvm::StringRef name,
                                llvm::ArrayRef<Tensor> inputs,
                                Attributes attributes) {
  Node node{.inputs = {inputs.begin(), inputs.end()}, .wantedOutputs = {true}};
  node.attributes.insert(attributes.begin(), attributes.end());
  if (failed(getLowerings().at(name)(builder, node)))
    return mlir::failure();
  return node.outputs.front();
}

Tensor lowerUnchecked(Builder &builder, llvm::StringRef name,
                      llvm::ArrayRef<Tensor> inputs, Attributes attributes) {
  mlir::FailureOr<Tensor> output = lowerAs(builder, name, inputs, attributes);
  if (failed(output))
    llvm::report_fatal_error(name + " refused what a lowering gave it");
  return *output;
}

} // namespace tercet::frontend
