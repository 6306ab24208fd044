// Scatters. ONNX leaves duplicate indices without a reduction undefined; here
// the last one wins.

#include "compiler/frontend/builder/Scatter.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"
#include "compiler/ir/Program.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

using Dims = Scatter::Dims;

Dims dimRange(int64_t begin, int64_t end) {
  return llvm::to_vector(llvm::seq(begin, end));
}

Scalar applyReduction(StringRef name, const Scalar &old, const Scalar &update) {
  Combiner combiner = llvm::StringSwitch<Combiner>(name)
                          .Case("add", Combiner::Sum)
                          .Case("mul", Combiner::Product)
                          .Case("min", Combiner::Min)
                          .Default(Combiner::Max);
  // The sum of two booleans must not wrap.
  if (combiner == Combiner::Sum && old.getType().isInteger(1))
    combiner = Combiner::Max;
  return combine(combiner, old, update);
}

LogicalResult emit(Builder &builder, Node &node, const Scatter &scatter) {
  FailureOr<StringRef> reduction = getChoice(
      builder, node, "reduction", {"none", "add", "mul", "min", "max"});
  if (failed(reduction))
    return failure();
  if (*reduction == "none")
    return node.yield(scatter.build(builder));
  return node.yield(scatter.build(
      builder, [&](auto &, const Scalar &old, const Scalar &update) {
        return applyReduction(*reduction, old, update);
      }));
}

/// Makes each index a vector of one component.
Tensor addDepth(Builder &builder, const Tensor &indices) {
  Exprs shape = indices.shape;
  shape.push_back(1);
  return reshape(builder, indices, shape);
}

LogicalResult lowerScatterND(Builder &builder, Node &node) {
  const Tensor &data = node[0], &indices = node[1], &updates = node[2];
  if (failed(checkRank(builder, data, "data", 1, kMaxRank)) ||
      failed(checkRank(builder, indices, "indices", 1, kMaxRank)))
    return failure();
  int64_t rank = data.getRank(), batchRank = indices.getRank() - 1;
  int64_t depth = indices.shape.back().getInt64().value_or(-1);
  if (depth < 0 || depth > rank)
    return builder.error()
           << "the last size of indices must be static, and at most " << rank;
  Exprs shape(ArrayRef(indices.shape).drop_back());
  llvm::append_range(shape, ArrayRef(data.shape).drop_front(depth));
  if (failed(requireShape(builder, updates, shape, "updates")))
    return failure();
  Dims updateDims(batchRank, -1);
  llvm::append_range(updateDims, dimRange(depth, rank));
  return emit(builder, node,
              {data, indices, updates, dimRange(0, batchRank),
               dimRange(0, depth), updateDims});
}

LogicalResult lowerScatterElements(Builder &builder, Node &node) {
  const Tensor &data = node[0], &indices = node[1], &updates = node[2];
  unsigned rank = data.getRank();
  if (failed(checkRank(builder, data, "data", 1, kMaxRank - 1)))
    return failure();
  FailureOr<unsigned> axis = resolveElementAxis(builder, node);
  if (failed(axis) ||
      failed(requireShape(builder, updates, indices.shape, "updates")))
    return failure();
  Dims updateDims = dimRange(0, rank);
  updateDims[*axis] = -1;
  return emit(builder, node,
              {data, addDepth(builder, indices), updates, dimRange(0, rank),
               Dims{*axis}, updateDims});
}

LogicalResult lowerTensorScatter(Builder &builder, Node &node) {
  const Tensor &cache = node[0], &update = node[1];
  unsigned rank = cache.getRank();
  FailureOr<StringRef> mode =
      getChoice(builder, node, "mode", {"linear", "circular"});
  FailureOr<unsigned> axis =
      resolveAxis(builder, node.getInt("axis", -2), rank);
  if (failed(mode) || failed(axis) ||
      failed(checkRank(builder, update, "update", rank, rank)))
    return failure();
  if (*axis == 0)
    return builder.error() << "the axis must not be 0, which is the batch";
  Exprs shape = cache.shape;
  Expr batch = shape[0], length = update.shape[*axis];
  Expr capacity = std::exchange(shape[*axis], length);
  Type i64 = builder.ir.getI64Type();
  Tensor starts =
      node.find(2)
          ? node[2]
          : builder.createFilled(batch, Scalar::constant(builder.ir, i64, 0));
  if (failed(requireShape(builder, update, shape, "update")) ||
      failed(requireShape(builder, starts, batch, "write_indices")) ||
      failed(builder.sizes.require(
          lessEqual(length, capacity),
          "the update has {} positions, but the cache has only {}",
          {length, capacity})))
    return failure();

  Scatter scatter{.data = cache,
                  .updates = update,
                  .batchDims = {0},
                  .indexDims = {*axis},
                  .updateDims = dimRange(0, rank),
                  .isUnique = true};
  if (*mode == "circular") {
    // A window that wraps is two, so each position has an index of its own.
    starts = generate(builder, {batch, length}, i64, access(starts, 0U),
                      [&](Body &x) {
                        Scalar size = x.size(capacity);
                        Scalar start = x[0].to(size.getType()) % size;
                        return (start + x.index(1)) % size;
                      });
    scatter.batchDims.push_back(*axis);
    scatter.updateDims[*axis] = -1;
  }
  scatter.indices = addDepth(builder, starts);
  return emit(builder, node, scatter);
}

} // namespace

void addScatters(LoweringTable &table) {
  table["ScatterElements"] = lowerScatterElements;
  table["ScatterND"] = lowerScatterND;
  table["TensorScatter"] = lowerTensorScatter;
}

} // namespace tercet::frontend
