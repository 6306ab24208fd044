#include "compiler/frontend/stablehlo/Lowerings.h"

using namespace mlir;

namespace tercet::frontend::stablehlo {

std::string getKey(Operation *op) {
  StringRef name = op->getName().getStringRef();
  name.consume_front("stablehlo.");
  if (name == "custom_call")
    return ("@" + OpReader(op).getText("call_target_name")).str();
  // One that is not a call by now is one of CHLO's functions.
  return (name == "composite" ? OpReader(op).getText("name") : name).str();
}

const Lowering *findLowering(Operation *op) {
  static const LoweringTable table = [] {
    LoweringTable table;
    for (auto add : {addContractions, addControlFlow, addCustomCalls,
                     addElementwise, addExpectations, addIndexing, addMovements,
                     addRandom, addReductions, addSolvers, addSorts})
      add(table);
    return table;
  }();
  auto found = table.find(getKey(op));
  return found == table.end() ? nullptr : &found->second;
}

} // namespace tercet::frontend::stablehlo
