// Slice, Split and Concat.

#include "compiler/frontend/builder/Concatenate.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// The first index and the number of indices that a Python slice selects.
std::pair<Expr, Expr> clampSlice(Sizes &sizes, const Expr &size, Expr start,
                                 Expr end, const Expr &step) {
  for (Expr *bound : {&start, &end}) {
    Expr isNegative = sizes.simplify(less(*bound, 0));
    *bound = *bound + isNegative * size;
    // Run-time data may be extreme, and must not overflow a difference.
    if (!isNegative.isConstant())
      *bound = sizes.makeOpaque(min(max(*bound, -1), size));
  }
  Expr isForward = sizes.simplify(less(0, step));
  Expr lowest = max(start, 0), highest = min(lowest, size - 1);
  Expr length =
      select(isForward, min(end, size) - lowest, highest - max(end, -1));
  Expr stride = max(select(isForward, step, -max(step, -INT64_MAX)), 1);
  return {sizes.settle(select(isForward, min(lowest, size), highest)),
          sizes.settle(ceilDiv(sizes.settle(max(length, 0)), stride))};
}

LogicalResult lowerSlice(Builder &builder, Node &node) {
  const Tensor &x = node[0];
  FailureOr<Exprs> starts = builder.readShape(node[1], "starts");
  FailureOr<Exprs> ends = builder.readShape(node[2], "ends");
  if (failed(starts) || failed(ends))
    return failure();
  size_t count = starts->size();
  FailureOr<Axes> axes = Axes::read(builder, node.find(3), x.getRank(), count);
  FailureOr<Exprs> steps =
      node.find(4) ? builder.readShape(node[4], "steps") : Exprs(count, 1);
  if (failed(axes) || failed(steps))
    return failure();
  if (!llvm::all_equal({count, ends->size(), axes->size(), steps->size()}))
    return builder.error() << "starts, ends, axes and steps have " << count
                           << ", " << ends->size() << ", " << axes->size()
                           << " and " << steps->size()
                           << " entries; expected the same number";
  for (const Expr &step : *steps)
    if (failed(builder.sizes.require(negation(equal(step, 0)), "a step is 0")))
      return failure();

  Slice slice(x);
  for (unsigned axis = 0; axis < x.getRank(); ++axis) {
    Expr start = axes->lookUp(axis, *starts, 0);
    Expr end = axes->lookUp(axis, *ends, INT64_MAX);
    slice.steps[axis] = axes->lookUp(axis, *steps, 1);
    std::tie(slice.starts[axis], slice.sizes[axis]) =
        clampSlice(builder.sizes, x.shape[axis], start, end, slice.steps[axis]);
  }
  return node.yield(extractSlice(builder, x, slice));
}

FailureOr<Exprs> getSplitSizes(Builder &builder, const Node &node,
                               const Expr &total) {
  auto count = static_cast<int64_t>(node.wantedOutputs.size());
  if (node.find(1)) {
    FailureOr<Exprs> parts = builder.readIntegers(node[1], "split");
    if (succeeded(parts) && std::ssize(*parts) != count)
      return builder.error()
             << "split has " << parts->size() << " entries; expected " << count;
    return parts;
  }
  const auto *declared = node.findAttribute<int64_t>("num_outputs");
  if (!declared)
    return Exprs(count, floorDiv(total, count));
  if (*declared != count)
    return builder.error() << "num_outputs is " << *declared << "; expected "
                           << count;
  Exprs parts(count, ceilDiv(total, count));
  parts.back() = total - parts.front() * (count - 1);
  return parts;
}

LogicalResult lowerSplit(Builder &builder, Node &node) {
  const Tensor &x = node[0];
  FailureOr<unsigned> axis =
      resolveAxis(builder, node.getInt("axis", 0), x.getRank());
  if (failed(axis))
    return failure();
  FailureOr<Exprs> lengths = getSplitSizes(builder, node, x.shape[*axis]);
  if (failed(lengths))
    return failure();
  FailureOr<Tensors> parts = split(builder, x, *axis, *lengths);
  if (failed(parts))
    return failure();
  llvm::append_range(node.outputs, *parts);
  return success();
}

LogicalResult lowerConcat(Builder &builder, Node &node) {
  FailureOr<unsigned> axis =
      resolveAxis(builder, node.getInt("axis", 0), node[0].getRank());
  if (failed(axis))
    return failure();
  return node.yield(concatenate(builder, node.getPresentInputs(), *axis));
}

} // namespace

void addSlices(LoweringTable &table) {
  table["Concat"] = lowerConcat;
  table["Slice"] = lowerSlice;
  table["Split"] = lowerSplit;
}

} // namespace tercet::frontend
