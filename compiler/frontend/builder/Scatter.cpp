#include "compiler/frontend/builder/Scatter.h"

#include "compiler/ir/Ops.h"

using namespace mlir;

namespace tercet::frontend {

Tensor Scatter::build(Builder &builder, Combination combination) const {
  Value destination = builder.materialize(data);
  Value places = builder.materialize(indices);
  Value values = builder.materialize(updates);
  auto op = builder.ir.create<ScatterOp>(
      destination.getType(), values, destination, places, batchDims, indexDims,
      updateDims, isUnique, dropsOutOfRange);
  if (combination) {
    ImplicitLocOpBuilder ir = builder.ir;
    Block *body = ir.createBlock(&op.getCombiner());
    Type stored = getSignless(data.type);
    Scalar old(ir, body->addArgument(stored, ir.getLoc()), data.type);
    Scalar update(ir, body->addArgument(stored, ir.getLoc()), data.type);
    ir.create<YieldOp>(combination(ir, old, update).getValue());
  }
  return {.type = data.type, .shape = data.shape, .value = op};
}

} // namespace tercet::frontend
