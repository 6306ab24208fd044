// CumSum and CumProd.

#include "compiler/frontend/builder/RunningTotals.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

template <Combiner C>
LogicalResult lowerScan(Builder &builder, Node &node) {
  const Tensor &x = node[0];
  FailureOr<Expr> given = builder.readInteger(node[1], "axis");
  if (failed(given))
    return failure();
  FailureOr<Axes> axis = Axes::resolve(builder, *given, x.getRank());
  if (failed(axis))
    return failure();
  Exprs steps;
  for (unsigned dimension : loopRange(0, x.getRank()))
    steps.push_back(axis->contains(dimension) *
                    (node.getInt("reverse", 0) ? -1 : 1));
  return node.yield(
      computeRunningTotals(builder, x, steps, C, node.getInt("exclusive", 0)));
}

} // namespace

void addScans(LoweringTable &table) {
  table["CumProd"] = lowerScan<Combiner::Product>;
  table["CumSum"] = lowerScan<Combiner::Sum>;
}

} // namespace tercet::frontend
