// Gather and scatter. Both relate a tensor of windows to an operand: each
// window starts where its index vector says, and in the part that its batch
// says.

#include "compiler/frontend/builder/Scatter.h"
#include "compiler/frontend/stablehlo/Importer.h"
#include "compiler/frontend/stablehlo/Lowerings.h"
#include "compiler/frontend/stablehlo/ScalarRegion.h"

using namespace mlir;

namespace tercet::frontend::stablehlo {
namespace {

/// The fields of each op's dimension numbers.
struct Names {
  StringRef attribute, window, collapsed, operandBatching, indicesBatching,
      indexed;
};
constexpr Names kGather = {
    "dimension_numbers",           "offset_dims",
    "collapsed_slice_dims",        "operand_batching_dims",
    "start_indices_batching_dims", "start_index_map"};
constexpr Names kScatter = {
    "scatter_dimension_numbers",     "update_window_dims",
    "inserted_window_dims",          "input_batching_dims",
    "scatter_indices_batching_dims", "scatter_dims_to_operand_dims"};

struct Numbering {
  Numbering(Instruction &op, const Names &names, const Tensor &operand,
            const Tensor &indices, unsigned rank)
      : indices(indices), along(rank, -1) {
    auto read = [&](StringRef field, unsigned limit) {
      return op.getDimensions((names.attribute + "." + field).str(), limit);
    };
    Loops window = read(names.window, rank),
          collapsed = read(names.collapsed, operand.getRank());
    Loops batching = read(names.operandBatching, operand.getRank()),
          ofIndices = read(names.indicesBatching, indices.getRank());
    indexed = read(names.indexed, operand.getRank());
    vectorDim = op.getDimension((names.attribute + ".index_vector_dim").str(),
                                indices.getRank() + 1);
    batch = listOthers(rank, window);
    indexBatch = listOthers(indices.getRank(), vectorDim);
    Loops spanned = listOthers(operand.getRank(), collapsed, batching);
    if (!op.expect(isIndexType(indices.type) &&
                       spanned.size() == window.size() &&
                       batch.size() == indexBatch.size() &&
                       batching.size() == ofIndices.size() &&
                       !llvm::is_contained(ofIndices, vectorDim) &&
                       listOthers(operand.getRank(), indexed, batching).size() +
                               indexed.size() + batching.size() ==
                           operand.getRank(),
                   "integer indices, and dimension numbers that fit its "
                   "operands' ranks"))
      return;
    Expr depth = vectorDim < indices.getRank() ? indices.shape[vectorDim] : 1;
    op.require(equal(depth, std::ssize(indexed)),
               "an index vector has {} components; expected {}",
               {depth, std::ssize(indexed)});
    for (auto [own, other] : llvm::zip_equal(window, spanned))
      along[own] = other;
    for (auto [other, ofIndex] : llvm::zip_equal(batching, ofIndices)) {
      along[batch[ofIndex - (ofIndex > vectorDim)]] = other;
      op.require(equal(operand.shape[other], indices.shape[ofIndex]),
                 "a batch is {} in the operand and {} in the indices",
                 {operand.shape[other], indices.shape[ofIndex]});
    }
  }

  /// Each component of the index vector, given the loop of each of `batch`.
  SmallVector<Access> accessComponents(ArrayRef<unsigned> loops) const {
    SmallVector<Access> components(indexed.size(), access(indices, loops));
    for (auto [i, component] : llvm::enumerate(components))
      if (vectorDim < indices.getRank())
        component.indices.insert(
            component.indices.begin() + vectorDim,
            getAffineConstantExpr(static_cast<int64_t>(i),
                                  indices.type.getContext()));
    return components;
  }

  const Tensor &indices;
  unsigned vectorDim;
  /// The dimensions of the windows' tensor that choose an index vector, and
  /// those of the indices that they stand for.
  Loops batch, indexBatch;
  /// The operand's dimension for each component of an index vector.
  Loops indexed;
  /// For each dimension of the windows' tensor, the operand's that it steps
  /// along, or -1.
  SmallVector<int64_t> along;
};

Scalar clampIndex(const Scalar &given, const Scalar &least,
                  const Scalar &most) {
  Scalar index =
      given.getType().isUnsignedInteger(64) ? given.min(0x1p62) : given;
  return index.to(most.getType()).min(most).max(least);
}

/// A window that would leave the operand is moved back into it.
LogicalResult lowerGather(Instruction &op) {
  const Tensor &x = op[0];
  Numbering numbering(op, kGather, x, op[1], op.getResultType().getRank());
  Exprs sizes = op.operands.size() > 2
                    ? op.readSizes(2, x.getRank())
                    : toExprs(op.getIntegers("slice_sizes", x.getRank()));
  for (auto [size, whole] : llvm::zip_equal(sizes, x.shape))
    op.require(lessEqual(size, whole),
               "a slice of {} is larger than its dimension of {}",
               {size, whole});
  if (!op.isSound())
    return failure();
  Exprs shape;
  for (int64_t dimension : numbering.along)
    shape.push_back(dimension < 0 ? 0 : sizes[dimension]);
  for (auto [own, ofIndex] :
       llvm::zip_equal(numbering.batch, numbering.indexBatch))
    shape[own] = op[1].shape[ofIndex];
  if (op.builder.isEmpty(x.shape))
    return op.yield(op.builder.createFilled(
        shape, Scalar::constant(op.builder.ir, x.type, 0)));
  return op.yield(
      generate(op.builder, shape, x.type,
               numbering.accessComponents(numbering.batch), [&](Body &in) {
                 Scalars position(x.getRank(), in.size(0));
                 for (auto [start, dimension] :
                      llvm::zip(in.getInputs(), numbering.indexed))
                   position[dimension] = clampIndex(
                       start, in.size(0),
                       in.size(x.shape[dimension] - max(sizes[dimension], 1)));
                 for (auto [loop, dimension] : llvm::enumerate(numbering.along))
                   if (dimension >= 0)
                     position[dimension] = position[dimension] + in.index(loop);
                 return in.read(x, position);
               }));
}

/// StableHLO drops each element that falls outside the operand. JAX promises to
/// drop its whole window, and counts on XLA to do so; its modules keep that
/// meaning. Otherwise the elements of a window along an indexed dimension get
/// index vectors of their own.
Scatter planScatter(Instruction &op, const Numbering &numbering,
                    const Tensor &x, const Tensor &updates) {
  Scatter scatter{
      .indexDims = {numbering.indexed.begin(), numbering.indexed.end()},
      .updateDims = numbering.along,
      .dropsOutOfRange = true};
  Exprs shape;
  Loops batchLoops;
  SmallVector<std::optional<unsigned>> offsetLoops(x.getRank());
  for (auto [own, dimension] : llvm::enumerate(scatter.updateDims)) {
    if (llvm::is_contained(numbering.batch, own))
      batchLoops.push_back(shape.size());
    else if (!op.importer.isFromJax &&
             llvm::is_contained(numbering.indexed, dimension))
      offsetLoops[std::exchange(dimension, -1)] = shape.size();
    else
      continue;
    scatter.batchDims.push_back(static_cast<int64_t>(own));
    shape.push_back(updates.shape[own]);
  }
  unsigned last = shape.size();
  shape.push_back(std::ssize(numbering.indexed));
  scatter.indices = generate(
      op.builder, shape, op.builder.ir.getI64Type(),
      numbering.accessComponents(batchLoops), [&](Body &in) {
        Scalar chosen = in.size(0);
        for (auto [component, dimension] : llvm::enumerate(numbering.indexed)) {
          Scalar size = in.size(x.shape[dimension]),
                 start = clampIndex(in[component], -size - 1, size + 1);
          if (const std::optional<unsigned> &loop = offsetLoops[dimension])
            start = start + in.index(*loop);
          // To `tercet.scatter`, a negative one would count from the end.
          chosen = in.index(last).equals(component).select(
              (start < 0).select(size + 1, start), chosen);
        }
        return chosen;
      });
  return scatter;
}

LogicalResult lowerScatter(Instruction &op) {
  unsigned count = op.op->getNumResults();
  if (!op.expect(count > 0 && op.operands.size() == 2 * count + 1,
                 "an operand and an update for each result, and indices"))
    return failure();
  ArrayRef<Tensor> inputs = ArrayRef(op.operands).take_front(count),
                   updates = ArrayRef(op.operands).take_back(count);
  Numbering numbering(op, kScatter, inputs[0], op[count], updates[0].getRank());
  ScalarRegion region(op, 0, getTypes(inputs, 2), getTypes(inputs));
  if (!op.expect(getTypes(inputs) == getTypes(updates),
                 "updates of its operands' types"))
    return failure();
  Exprs shape = updates[0].shape;
  for (auto [own, ofIndex] :
       llvm::zip_equal(numbering.batch, numbering.indexBatch))
    shape[own] = op[count].shape[ofIndex];
  for (auto [size, dimension] : llvm::zip_equal(shape, numbering.along))
    if (dimension >= 0)
      op.require(lessEqual(size, inputs[0].shape[dimension]),
                 "a window of {} is larger than its dimension of {}",
                 {size, inputs[0].shape[dimension]});
  for (unsigned i = 0; i < count; ++i) {
    op.requireShape(inputs[i], inputs[0].shape, "an operand");
    op.requireShape(updates[i], shape, "the updates");
    for (unsigned other = 0; other < 2 * count; ++other)
      op.expect(other % count == i || !region.dependsOn(i, other),
                "a region in which each result depends on its own operand and "
                "update alone");
  }
  if (!op.isSound())
    return failure();
  if (op.builder.isEmpty(inputs[0].shape) || op.builder.isEmpty(shape)) {
    op.results.assign(inputs.begin(), inputs.end());
    return success();
  }

  Scatter scatter = planScatter(op, numbering, inputs[0], updates[0]);
  scatter.isUnique = op.getFlag("unique_indices");
  for (unsigned i = 0; i < count; ++i) {
    auto combination = [&](ImplicitLocOpBuilder &ir, const Scalar &old,
                           const Scalar &update) {
      Scalars arguments;
      for (Type type : getTypes(inputs, 2))
        arguments.push_back(Scalar::constant(ir, type, 0));
      arguments[i] = old;
      arguments[count + i] = update;
      return region(ir, arguments)[i];
    };
    scatter.data = inputs[i];
    scatter.updates = updates[i];
    op.results.push_back(region.givesLast()
                             ? scatter.build(op.builder)
                             : scatter.build(op.builder, combination));
  }
  return success();
}

} // namespace

void addIndexing(LoweringTable &table) {
  table["dynamic_gather"] = {lowerGather, 3, 1, /*firstSize=*/2};
  table["gather"] = {lowerGather, 2};
  table["scatter"] = {lowerScatter, Lowering::kAny, Lowering::kAny};
}

} // namespace tercet::frontend::stablehlo
