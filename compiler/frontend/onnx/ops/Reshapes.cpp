// Operators that change only the shape.

#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// An entry of 0 copies the input's size, which for a computed entry is known
/// only at run time. Where 0 would mean an empty input anyway, the entry keeps
/// its form, so that sizes stay provably equal, and a check excludes the one
/// case in which the two readings differ.
FailureOr<Expr> resolveZero(Builder &builder, const Tensor &input,
                            unsigned axis, const Expr &entry) {
  Sizes &sizes = builder.sizes;
  if (axis >= input.getRank()) {
    if (entry == 0)
      return builder.error() << "entry " << axis << " of the shape is 0, but "
                             << "the input has no such dimension to copy";
    return entry;
  }
  Expr isZero = equal(entry, 0), copied = input.shape[axis];
  if (sizes.implies(isZero, equal(copied, 0)))
    return entry;
  if (entry == 0 ||
      !sizes.implies(isZero, equal(symbolic::product(input.shape), 0)))
    return sizes.simplify(select(isZero, copied, entry));
  if (failed(sizes.require(either(negation(isZero), equal(copied, 0)),
                           "entry {} of the shape is 0, which copies the size "
                           "{}; set allowzero to reshape an empty tensor",
                           {axis, copied})))
    return failure();
  return entry;
}

/// The element counts of two shapes, without the sizes that both have, which
/// could hide a mismatch by being 0.
std::pair<Expr, Expr> cancelSharedSizes(Exprs lhs, ArrayRef<Expr> rhs) {
  Expr rest = 1;
  for (const Expr &size : rhs) {
    auto *shared = llvm::find(lhs, size);
    if (shared == lhs.end() || size == 0)
      rest = rest * size;
    else
      lhs.erase(shared);
  }
  return {symbolic::product(lhs), rest};
}

/// Replaces the entry that is -1, if any, by the size that is left over.
LogicalResult inferSize(Builder &builder, const Tensor &input, Exprs &shape) {
  Sizes &sizes = builder.sizes;
  Exprs isInferred, known;
  Expr inferredCount;
  for (const Expr &entry : shape) {
    if (failed(sizes.require(lessEqual(-1, entry),
                             "the shape holds {}; expected at least -1",
                             entry)))
      return failure();
    isInferred.push_back(sizes.simplify(equal(entry, -1)));
    inferredCount = inferredCount + isInferred.back();
    known.push_back(sizes.settle(select(isInferred.back(), 1, entry)));
  }
  if (failed(sizes.require(lessEqual(inferredCount, 1),
                           "the shape holds -1 more than once")))
    return failure();
  if (inferredCount == 0)
    return success();

  auto [count, divisor] = cancelSharedSizes(sizes.simplify(input.shape), known);
  std::optional<Expr> size = divideExactly(count, divisor);
  if (!size) {
    if (failed(sizes.require(
            either(equal(inferredCount, 0), negation(equal(divisor, 0))),
            "-1 is ambiguous in a shape that holds 0")))
      return failure();
    // As a symbol, the quotient lets the count be restated as a multiple.
    size = sizes.simplify(floorDiv(count, max(divisor, 1)));
    if (!size->isConstant())
      size = sizes.makeOpaque(*size);
  }
  for (auto [entry, inferred] : llvm::zip_equal(shape, isInferred)) {
    entry = sizes.simplify(select(inferred, *size, entry));
    if (!inferred.isConstant())
      entry = sizes.define(sizes.materialize(entry));
  }
  return success();
}

LogicalResult lowerReshape(Builder &builder, Node &node) {
  const Tensor &input = node[0];
  if (failed(checkRank(builder, node[1], "the shape", 1, 1)))
    return failure();
  FailureOr<Exprs> shape = builder.readShape(node[1], "the shape");
  if (failed(shape))
    return failure();
  if (!node.getInt("allowzero", 0)) {
    for (auto [axis, entry] : llvm::enumerate(*shape)) {
      FailureOr<Expr> resolved = resolveZero(builder, input, axis, entry);
      if (failed(resolved))
        return failure();
      entry = *resolved;
    }
  }
  if (failed(inferSize(builder, input, *shape)))
    return failure();
  Sizes &sizes = builder.sizes;
  auto [from, to] =
      cancelSharedSizes(sizes.simplify(input.shape), sizes.simplify(*shape));
  if (failed(sizes.require(
          equal(from, to), "cannot reshape {} elements to a shape of {}",
          {symbolic::product(input.shape), symbolic::product(*shape)})))
    return failure();
  return node.yield(reshape(builder, input, *shape));
}

LogicalResult lowerFlatten(Builder &builder, Node &node) {
  ArrayRef<Expr> shape = node[0].shape;
  int64_t given = node.getInt("axis", 1);
  FailureOr<unsigned> axis = node[0].getRank();
  if (given != node[0].getRank())
    axis = resolveAxis(builder, given, node[0].getRank());
  if (failed(axis))
    return failure();
  return node.yield(reshape(builder, node[0],
                            {symbolic::product(shape.take_front(*axis)),
                             symbolic::product(shape.drop_front(*axis))}));
}

LogicalResult lowerSqueeze(Builder &builder, Node &node) {
  const Tensor &input = node[0];
  Sizes &sizes = builder.sizes;
  if (!node.find(1)) {
    Exprs shape;
    for (const Expr &size : input.shape) {
      if (size == 1)
        continue;
      if (failed(sizes.require(negation(equal(size, 1)),
                               "a dynamic size is 1, which would change the "
                               "rank; give the node its axes")))
        return failure();
      shape.push_back(size);
    }
    return node.yield(reshape(builder, input, shape));
  }
  FailureOr<Axes> axes = Axes::read(builder, &node[1], input.getRank(), 0);
  if (failed(axes))
    return failure();
  for (auto [axis, size] : llvm::enumerate(input.shape))
    if (failed(sizes.require(
            either(negation(axes->contains(axis)), equal(size, 1)),
            "axis {} has size {}; expected 1", {Expr(unsigned(axis)), size})))
      return failure();
  return node.yield(reshape(builder, input, axes->removeFrom(input.shape)));
}

LogicalResult lowerUnsqueeze(Builder &builder, Node &node) {
  const Tensor &input = node[0];
  FailureOr<Exprs> entries = builder.readShape(node[1], "axes");
  if (failed(entries))
    return failure();
  FailureOr<Axes> axes =
      Axes::resolve(builder, *entries, input.getRank() + entries->size());
  if (failed(axes))
    return failure();
  return node.yield(reshape(builder, input, axes->insertInto(input.shape)));
}

} // namespace

void addReshapes(LoweringTable &table) {
  table["Flatten"] = lowerFlatten;
  table["Reshape"] = lowerReshape;
  table["Squeeze"] = lowerSqueeze;
  table["Unsqueeze"] = lowerUnsqueeze;
}

} // namespace tercet::frontend
