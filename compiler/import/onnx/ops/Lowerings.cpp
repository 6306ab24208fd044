#include "compiler/import/onnx/ops/Lowerings.h"

namespace tercet::onnx_import {

const LoweringTable &getLowerings() {
  static const LoweringTable table = [] {
    LoweringTable table;
    for (auto add : {addActivations,    addBinaryOps,       addContractions,
                     addControlFlow,    addConvolutions,    addGathers,
                     addGenerators,     addIntegerProducts, addMatMulNBits,
                     addNormalizations, addPadding,         addPools,
                     addQuantization,   addRearrangements,  addReductions,
                     addReshapes,       addResize,          addScans,
                     addScatters,       addSlices,          addUnaryOps})
      add(table);
    return table;
  }();
  return table;
}

} // namespace tercet::onnx_import
