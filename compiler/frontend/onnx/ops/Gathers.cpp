// Gathers. A negative index wraps once; one still out of range fails the call.

#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// One index that is known on the host selects a slice, and needs no kernel.
FailureOr<Tensor> gatherOne(Builder &builder, const Tensor &data, unsigned axis,
                            const Expr &index) {
  const Expr &size = data.shape[axis];
  if (failed(builder.sizes.require(between(-size, index, size - 1),
                                   "index {} is out of range for size {}",
                                   {index, size})))
    return failure();
  Slice slice(data);
  slice.starts[axis] = index + less(index, 0) * size;
  slice.sizes[axis] = 1;
  return extractSlice(builder, data, slice);
}

/// Picks entries of a shape.
FailureOr<Tensor> gatherOnHost(Builder &builder, const Tensor &data,
                               const Tensor &indices) {
  Exprs elements;
  for (const Expr &index : indices.elements.value()) {
    FailureOr<Tensor> one = gatherOne(builder, data, 0, index);
    if (failed(one))
      return failure();
    FailureOr<Expr> element = builder.readInteger(*one, "the data");
    if (failed(element))
      return failure();
    elements.push_back(*element);
  }
  return Tensor::ofElements(data.type, indices.shape, elements);
}

/// Whether it is 0, 1, 2 and so on, as Range makes it.
bool isCount(const Tensor &indices) {
  auto op = indices.value ? indices.value.getDefiningOp<linalg::GenericOp>()
                          : nullptr;
  if (!op || indices.getRank() != 1 || op.getNumLoops() != 1 ||
      op.getNumResults() != 1)
    return false;
  Operation *cast =
      op.getBody()->getTerminator()->getOperand(0).getDefiningOp();
  return isa_and_present<arith::IndexCastOp>(cast) &&
         cast->getOperand(0).getDefiningOp<linalg::IndexOp>();
}

LogicalResult lowerGather(Builder &builder, Node &node) {
  const Tensor &data = node[0], &indices = node[1];
  FailureOr<unsigned> axis =
      resolveAxis(builder, node.getInt("axis", 0), data.getRank());
  if (failed(axis))
    return failure();
  Exprs shape = data.shape;
  shape.insert(shape.erase(shape.begin() + *axis), indices.shape.begin(),
               indices.shape.end());
  if (indices.elements && data.elements && data.getRank() == 1)
    return node.yield(gatherOnHost(builder, data, indices));
  if (indices.elements && indices.elements->size() == 1) {
    FailureOr<Tensor> slice =
        gatherOne(builder, data, *axis, indices.elements->front());
    if (failed(slice))
      return failure();
    return node.yield(reshape(builder, *slice, shape));
  }
  if (isCount(indices)) {
    Slice first(data);
    first.sizes = shape;
    if (failed(builder.sizes.require(lessEqual(shape[*axis], data.shape[*axis]),
                                     "index {} is out of range for size {}",
                                     {data.shape[*axis], data.shape[*axis]})))
      return failure();
    return node.yield(extractSlice(builder, data, first));
  }
  unsigned after = *axis + indices.getRank();
  return node.yield(generate(
      builder, shape, data.type, access(indices, loopRange(*axis, after)),
      [&](Body &body) {
        Scalars position = body.indices(loopRange(0, *axis));
        position.push_back(body.checkIndex(body[0], data.shape[*axis]));
        llvm::append_range(position,
                           body.indices(loopRange(after, shape.size())));
        return body.read(data, position);
      }));
}

LogicalResult lowerGatherElements(Builder &builder, Node &node) {
  const Tensor &data = node[0], &indices = node[1];
  unsigned rank = data.getRank();
  FailureOr<unsigned> axis = resolveElementAxis(builder, node);
  if (failed(axis))
    return failure();
  return node.yield(generate(
      builder, indices.shape, data.type, access(indices), [&](Body &body) {
        Scalars position = body.indices(loopRange(0, rank));
        position[*axis] = body.checkIndex(body[0], data.shape[*axis]);
        return body.read(data, position);
      }));
}

LogicalResult lowerGatherND(Builder &builder, Node &node) {
  const Tensor &data = node[0], &indices = node[1];
  int64_t batchRank = node.getInt("batch_dims", 0);
  if (batchRank < 0 || batchRank >= std::min(data.getRank(), indices.getRank()))
    return builder.error() << "batch_dims is " << batchRank
                           << "; expected less than the ranks "
                           << data.getRank() << " and " << indices.getRank();
  int64_t depth = indices.shape.back().getInt64().value_or(0);
  if (depth < 1 || depth > data.getRank() - batchRank)
    return builder.error()
           << "the last size of indices must be static, from 1 to "
           << data.getRank() - batchRank;
  for (int64_t axis = 0; axis < batchRank; ++axis)
    if (failed(
            builder.sizes.requireEqual(indices.shape[axis], data.shape[axis],
                                       "size " + Twine(axis) + " of indices")))
      return failure();

  unsigned outerRank = indices.getRank() - 1;
  Exprs shape(ArrayRef(indices.shape).drop_back());
  llvm::append_range(shape, ArrayRef(data.shape).drop_front(batchRank + depth));
  SmallVector<Access> components;
  for (int64_t component = 0; component < depth; ++component) {
    components.push_back(access(indices, loopRange(0, outerRank)));
    components.back().indices.push_back(
        builder.ir.getAffineConstantExpr(component));
  }
  return node.yield(
      generate(builder, shape, data.type, components, [&](Body &body) {
        Scalars position = body.indices(loopRange(0, batchRank));
        for (unsigned component = 0; component < depth; ++component)
          position.push_back(
              body.checkIndex(body[component], data.shape[position.size()]));
        llvm::append_range(position,
                           body.indices(loopRange(outerRank, shape.size())));
        return body.read(data, position);
      }));
}

} // namespace

void addGathers(LoweringTable &table) {
  table["Gather"] = lowerGather;
  table["GatherElements"] = lowerGatherElements;
  table["GatherND"] = lowerGatherND;
}

} // namespace tercet::frontend
