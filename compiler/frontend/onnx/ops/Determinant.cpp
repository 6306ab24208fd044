// Det.

#include "compiler/frontend/builder/Elimination.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"
#include "compiler/ir/Program.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

LogicalResult lowerDet(Builder &builder, Node &node) {
  const Tensor &x = node[0];
  if (failed(checkRank(builder, x, "X", 2, kMaxRank)) ||
      failed(builder.sizes.requireEqual(x.shape[x.getRank() - 2],
                                        x.shape.back(), "the number of rows")))
    return failure();
  return node.yield(computeDeterminant(builder, x));
}

} // namespace

void addDeterminant(LoweringTable &table) { table["Det"] = lowerDet; }

} // namespace tercet::frontend
