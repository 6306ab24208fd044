// Reshapes as the smallest collapse_shape and expand_shape that do the job, so
// that the dimensions that a reshape leaves alone stay visible to fusion.

#include "compiler/frontend/builder/Views.h"

#include "compiler/ir/Constants.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// How many dimensions on each side hold the same elements.
struct Group {
  size_t source, target;
};

/// The shortest prefixes, neither of them empty, whose products are provably
/// equal; failing that, everything.
Group findGroup(const Sizes &sizes, ArrayRef<Expr> source,
                ArrayRef<Expr> target) {
  auto getPrefixProducts = [&](ArrayRef<Expr> shape) {
    Exprs products;
    for (const Expr &size : shape)
      products.push_back(products.empty() ? size : products.back() * size);
    return sizes.simplify(products);
  };
  Exprs targets = getPrefixProducts(target);
  for (auto [index, count] : llvm::enumerate(getPrefixProducts(source)))
    if (const Expr *found = llvm::find(targets, count); found != targets.end())
      return {index + 1, static_cast<size_t>(found - targets.begin()) + 1};
  return {source.size(), target.size()};
}

SmallVector<Group> findGroups(const Sizes &sizes, ArrayRef<Expr> source,
                              ArrayRef<Expr> target) {
  SmallVector<Group> groups;
  while (!source.empty() && !target.empty()) {
    groups.push_back(findGroup(sizes, source, target));
    source = source.drop_front(groups.back().source);
    target = target.drop_front(groups.back().target);
  }
  // What is left on one side is all ones.
  if (!groups.empty()) {
    groups.back().source += source.size();
    groups.back().target += target.size();
  }
  return groups;
}

SmallVector<ReassociationIndices> getReassociation(ArrayRef<Group> groups,
                                                   size_t Group::*side) {
  SmallVector<ReassociationIndices> reassociation;
  int64_t next = 0;
  for (const Group &group : groups) {
    reassociation.emplace_back();
    for (size_t count = 0; count < group.*side; ++count)
      reassociation.back().push_back(next++);
  }
  return reassociation;
}

} // namespace

Tensor reshape(Builder &builder, const Tensor &tensor, ArrayRef<Expr> target) {
  Sizes &sizes = builder.sizes;
  Exprs from = sizes.simplify(tensor.shape), shape = sizes.simplify(target);
  if (from == shape)
    return tensor;
  if (tensor.origin)
    return reshape(builder, *tensor.origin, shape);
  RankedTensorType type = builder.getType(shape, tensor.type);
  if (tensor.constant && type.hasStaticShape())
    return Tensor::ofConstant(reshapeConstant(tensor.constant, type),
                              tensor.type);
  if (tensor.elements && fitsOnHost(tensor.type, shape))
    return Tensor::ofElements(tensor.type, shape, *tensor.elements);
  if (builder.isEmpty(from) || builder.isEmpty(shape))
    return builder.createEmpty(shape, tensor.type);

  SmallVector<Group> groups = findGroups(sizes, from, shape);
  Value value = builder.materialize(tensor);
  // Only sizes that are statically 1 may vanish into, or grow from, rank 0.
  if (groups.empty()) {
    Exprs ones(from.size(), 1);
    value = builder.castTo(value, builder.getType(ones, tensor.type));
    shape.assign(shape.size(), 1);
    type = builder.getType(shape, tensor.type);
  }
  if (groups.size() < from.size())
    value = builder.ir.create<tensor::CollapseShapeOp>(
        value, getReassociation(groups, &Group::source));
  if (groups.size() < shape.size()) {
    auto reassociation = getReassociation(groups, &Group::target);
    value = builder.castTo(value, tensor::CollapseShapeOp::inferCollapsedType(
                                      type, reassociation));
    value = builder.ir.create<tensor::ExpandShapeOp>(type, value, reassociation,
                                                     sizes.fold(shape));
  }
  return {.type = tensor.type,
          .shape = shape,
          .value = value,
          .origin = std::make_shared<Tensor>(tensor)};
}

} // namespace tercet::frontend
