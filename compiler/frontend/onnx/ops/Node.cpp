#include "compiler/frontend/onnx/ops/Node.h"

#include "compiler/frontend/builder/Names.h"

using namespace mlir;

namespace tercet::frontend {

Tensors Node::getPresentInputs() const {
  Tensors present;
  for (const std::optional<Tensor> &input : inputs)
    if (input)
      present.push_back(*input);
  return present;
}

int64_t Node::getInt(StringRef name, int64_t fallback) const {
  const auto *value = findAttribute<int64_t>(name);
  return value ? *value : fallback;
}

float Node::getFloat(StringRef name, float fallback) const {
  const auto *value = findAttribute<float>(name);
  return value ? *value : fallback;
}

StringRef Node::getString(StringRef name, StringRef fallback) const {
  const auto *value = findAttribute<std::string>(name);
  return value ? *value : fallback;
}

std::vector<int64_t> Node::getInts(StringRef name,
                                   std::vector<int64_t> fallback) const {
  if (const auto *value = findAttribute<std::vector<int64_t>>(name))
    return *value;
  return fallback;
}

LogicalResult Node::yield(const FailureOr<Tensor> &output) {
  if (failed(output))
    return failure();
  outputs.push_back(*output);
  return success();
}

FailureOr<StringRef> getChoice(Builder &builder, const Node &node,
                               StringRef name, ArrayRef<StringRef> choices) {
  StringRef value = node.getString(name, choices.front());
  if (llvm::is_contained(choices, value))
    return value;
  return builder.error() << name << " is " << quote(value)
                         << "; expected one of " << llvm::join(choices, ", ");
}

LogicalResult requireAttribute(Builder &builder, const Node &node,
                               StringRef name, int64_t supported) {
  int64_t value = node.getInt(name, supported);
  if (value == supported)
    return success();
  return builder.error() << name << " is " << value << "; only " << supported
                         << " is supported";
}

LogicalResult checkRank(Builder &builder, const Tensor &tensor, StringRef what,
                        unsigned least, unsigned most) {
  unsigned rank = tensor.getRank();
  if (least <= rank && rank <= most)
    return success();
  InFlightDiagnostic error = builder.error();
  error << what << " has rank " << rank << "; expected ";
  if (least != most)
    error << (rank < least ? "at least " : "at most ");
  return error << (rank < least ? least : most);
}

LogicalResult requireShape(Builder &builder, const Tensor &tensor,
                           ArrayRef<Expr> shape, StringRef what) {
  if (failed(checkRank(builder, tensor, what, shape.size(), shape.size())))
    return failure();
  for (auto [axis, actual, expected] : llvm::enumerate(tensor.shape, shape))
    if (failed(builder.sizes.requireEqual(
            actual, expected, "size " + Twine(axis) + " of " + what)))
      return failure();
  return success();
}

FailureOr<unsigned> resolveElementAxis(Builder &builder, const Node &node) {
  const Tensor &data = node[0], &indices = node[1];
  unsigned rank = data.getRank();
  FailureOr<unsigned> axis = resolveAxis(builder, node.getInt("axis", 0), rank);
  if (failed(axis) ||
      failed(checkRank(builder, indices, "indices", rank, rank)))
    return failure();
  for (unsigned other = 0; other < rank; ++other)
    if (other != *axis &&
        failed(builder.sizes.require(
            lessEqual(indices.shape[other], data.shape[other]),
            "size {} of indices is {}; expected at most {}",
            {other, indices.shape[other], data.shape[other]})))
      return failure();
  return axis;
}

FailureOr<unsigned> resolveAxis(Builder &builder, int64_t axis, unsigned rank) {
  int64_t resolved = axis < 0 ? axis + rank : axis;
  if (resolved < 0 || resolved >= rank)
    return builder.error() << "axis " << axis << " is out of range for rank "
                           << rank;
  return static_cast<unsigned>(resolved);
}

FailureOr<Axes> Axes::resolve(Builder &builder, ArrayRef<Expr> axes,
                              unsigned rank) {
  Axes result;
  Sizes &sizes = builder.sizes;
  result.sizes = &sizes;
  if (axes.size() > rank)
    return builder.error() << axes.size() << " axes are too many for rank "
                           << rank;
  Expr bound = rank;
  for (const Expr &axis : axes) {
    if (failed(sizes.require(between(-bound, axis, bound - 1),
                             "axis {} is out of range for rank {}",
                             {axis, bound})))
      return failure();
    Expr resolved = sizes.simplify(axis + less(axis, 0) * bound);
    if (!resolved.isConstant())
      resolved = sizes.makeOpaque(resolved);
    for (const Expr &earlier : result.axes)
      if (failed(sizes.require(negation(equal(resolved, earlier)),
                               "axis {} is given twice", resolved)))
        return failure();
    result.axes.push_back(resolved);
  }
  return result;
}

FailureOr<Axes> Axes::read(Builder &builder, const Tensor *tensor,
                           unsigned rank, unsigned count) {
  if (!tensor)
    return resolve(builder, llvm::to_vector_of<Expr>(llvm::seq<int64_t>(count)),
                   rank);
  FailureOr<Exprs> axes = builder.readIntegers(*tensor, "axes");
  if (failed(axes))
    return failure();
  return resolve(builder, *axes, rank);
}

Expr Axes::contains(unsigned axis) const {
  return lookUp(axis, Exprs(axes.size(), 1), 0);
}

Expr Axes::lookUp(unsigned axis, ArrayRef<Expr> values, Expr fallback) const {
  for (auto [candidate, value] : llvm::zip_equal(axes, values))
    fallback = select(equal(candidate, axis), value, fallback);
  fallback = sizes->simplify(fallback);
  // A choice made at run time has no structure worth keeping.
  const symbolic::Atom *atom = fallback.getAtom();
  return atom && atom->kind == symbolic::Atom::Kind::Select &&
                 !llvm::is_contained(values, fallback)
             ? sizes->makeOpaque(fallback)
             : fallback;
}

Exprs Axes::countOthersBefore(unsigned rank) const {
  Exprs counts{0};
  for (unsigned axis = 0; axis < rank; ++axis)
    counts.push_back(sizes->settle(counts.back() + negation(contains(axis))));
  return counts;
}

Expr Axes::toSize(const Expr &choice) const {
  return llvm::all_of(axes, [](const Expr &axis) { return axis.isConstant(); })
             ? choice
             : sizes->makeOpaque(choice);
}

Exprs Axes::removeFrom(ArrayRef<Expr> shape) const {
  Exprs counts = countOthersBefore(shape.size());
  Exprs result(shape.size() - axes.size());
  for (auto [target, size] : llvm::enumerate(result)) {
    // Of the axes with this count, the last is the one that is kept.
    for (auto [count, candidate] : llvm::zip(counts, shape))
      size =
          select(equal(count, static_cast<int64_t>(target)), candidate, size);
    size = toSize(size);
  }
  return result;
}

Exprs Axes::insertInto(ArrayRef<Expr> shape) const {
  Exprs result(shape.size() + axes.size(), 1);
  Exprs counts = countOthersBefore(result.size());
  for (auto [axis, size] : llvm::enumerate(result)) {
    for (auto [source, candidate] : llvm::enumerate(shape))
      size = select(equal(counts[axis], static_cast<int64_t>(source)),
                    candidate, size);
    size = toSize(select(contains(axis), 1, size));
  }
  return result;
}

} // namespace tercet::frontend
