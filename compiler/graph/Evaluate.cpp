#include "compiler/graph/Evaluate.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace tercet {

Attribute evaluate(Block &body, DenseMap<Value, Attribute> &known) {
  auto lookup = [&](Value value) {
    Attribute constant = known.lookup(value);
    if (!constant)
      matchPattern(value, m_Constant(&constant));
    return constant;
  };
  for (Operation &op : body.without_terminator()) {
    SmallVector<Attribute> operands =
        llvm::map_to_vector(op.getOperands(), lookup);
    SmallVector<OpFoldResult> results;
    if (llvm::is_contained(operands, Attribute()) || op.getNumRegions() != 0 ||
        failed(op.fold(operands, results)) || results.empty())
      return {};
    for (auto [value, result] : llvm::zip(op.getResults(), results)) {
      Attribute folded = isa<Value>(result) ? lookup(cast<Value>(result))
                                            : cast<Attribute>(result);
      if (!isa_and_present<IntegerAttr, FloatAttr>(folded))
        return {};
      known[value] = folded;
    }
  }
  return lookup(body.getTerminator()->getOperand(0));
}

} // namespace tercet
