#include "compiler/graph/Passes.h"
#include "compiler/graph/Recipe.h"
#include "compiler/ir/Constants.h"
#include "compiler/ir/Generics.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {
#define GEN_PASS_DEF_FUSEDEQUANTIZATION
#include "compiler/graph/Passes.h.inc"

namespace {

/// A tensor, and where the wanted element is in it.
struct Access {
  ShapedType getType() const { return cast<ShapedType>(tensor.getType()); }

  Value tensor;
  SmallVector<AffineExpr> indices;
};

/// Views dimensions that are indexed as `i floordiv n, i mod n` as one.
Access mergeDims(OpBuilder &b, const Recipe &read) {
  SmallVector<ReassociationIndices> groups;
  SmallVector<AffineExpr> merged;
  for (auto [dimension, index, size] : llvm::enumerate(
           read.indices, cast<ShapedType>(read.tensor.getType()).getShape())) {
    auto remainder = dyn_cast<AffineBinaryOpExpr>(index);
    if (remainder && !merged.empty() && size > 1 &&
        index == remainder.getLHS() % size &&
        merged.back() == remainder.getLHS().floorDiv(size)) {
      merged.back() = remainder.getLHS();
      groups.back().push_back(static_cast<int64_t>(dimension));
      continue;
    }
    merged.push_back(index);
    groups.push_back({static_cast<int64_t>(dimension)});
  }
  if (merged.size() == read.indices.size())
    return {read.tensor, merged};
  return {b.create<tensor::CollapseShapeOp>(read.tensor.getLoc(), read.tensor,
                                            groups),
          merged};
}

/// The elements of a weight that `map` gives for each point of `shape`.
Value rearrange(OpBuilder &b, Value tensor, AffineMap map,
                ArrayRef<int64_t> shape) {
  auto type = cast<ShapedType>(tensor.getType());
  ElementsAttr weight = findWeight(tensor);
  if (weight && type.hasStaticShape() && ShapedType::isStaticShape(shape))
    if (ElementsAttr moved =
            gatherConstant(reshapeConstant(weight, type), map, shape))
      return b.create<arith::ConstantOp>(tensor.getLoc(), moved);
  return {};
}

/// Makes a read fit to be the operand of an op on tensors of `shape`, or gives
/// none. The elements of a weight are first moved to where they are wanted.
std::optional<Access> prepare(OpBuilder &b, const Recipe &read,
                              ArrayRef<int64_t> shape) {
  Access access = mergeDims(b, read);
  auto map = AffineMap::get(shape.size(), 0, access.indices, b.getContext());
  if (read.isUnshared && !map.isPermutation())
    if (Value moved = rearrange(b, access.tensor, map, shape))
      return Access{
          moved,
          llvm::to_vector(b.getMultiDimIdentityMap(shape.size()).getResults())};

  // An index that is a bare loop says that the two have the same size.
  SmallVector<int64_t> sizes(access.getType().getShape());
  for (auto [index, size] : llvm::zip(access.indices, sizes))
    if (auto bare = dyn_cast<AffineDimExpr>(index); bare && read.isPartial) {
      size = shape[bare.getPosition()];
      if (ShapedType::isDynamic(size))
        return std::nullopt;
    }
  if (sizes != access.getType().getShape())
    access.tensor = rearrange(b, access.tensor,
                              b.getMultiDimIdentityMap(sizes.size()), sizes);
  return access.tensor ? std::optional(access) : std::nullopt;
}

/// Gives the contraction that computes one of its inputs for itself, or else
/// `op`.
GenericOp fuseInput(GenericOp op, unsigned position) {
  OpOperand *operand = op.getDpsInputOperand(position);
  if (op.isScalar(operand))
    return op;
  Recipe recipe = Recipe::find(operand->get());
  if (recipe.isRead())
    return op;

  OpBuilder outside(op);
  auto fused = cast<GenericOp>(outside.clone(*op));
  outside.setInsertionPoint(fused);
  Block *body = fused.getBody();
  auto inside = OpBuilder::atBlockBegin(body);
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  bool isValid = true;
  Value element = recipe.build(inside, [&](const Recipe &read) {
    std::optional<Access> access = prepare(outside, read, op.getShape(operand));
    isValid &= access.has_value();
    auto [tensor, indices] = access.value_or(Access{read.tensor, read.indices});
    AffineMap map =
        AffineMap::get(op.getRank(operand), 0, indices, op.getContext())
            .compose(op.getMatchingIndexingMap(operand));
    for (auto [own, composed] : llvm::zip(indices, map.getResults()))
      isValid &= isa<AffineDimExpr>(own) || !isa<AffineDimExpr>(composed);
    int64_t last = fused.getNumDpsInputs();
    maps.insert(maps.begin() + last, map);
    fused.getInputsMutable().append(tensor);
    return body->insertArgument(last, getElementTypeOrSelf(tensor),
                                tensor.getLoc());
  });
  body->getArgument(position).replaceAllUsesWith(element);
  body->eraseArgument(position);
  fused.getInputsMutable().erase(position);
  maps.erase(maps.begin() + position);
  fused.setIndexingMapsAttr(outside.getAffineMapArrayAttr(maps));

  if (!isValid || !fused.getShapesToLoopsMap() || !matchContraction(fused)) {
    fused.erase();
    return op;
  }
  op->replaceAllUsesWith(fused);
  op.erase();
  return fused;
}

/// A gather or a slice then decodes only the elements that it takes.
void fuseIntoExtract(tensor::ExtractOp op) {
  OpBuilder b(op);
  Recipe recipe = Recipe::find(op.getTensor());
  if (recipe.isRead() || recipe.bits == 0)
    return;
  op.replaceAllUsesWith(recipe.build(b, [&](const Recipe &read) {
    return b.create<tensor::ExtractOp>(
        op.getLoc(), read.tensor,
        llvm::map_to_vector(read.indices, [&](AffineExpr index) {
          return affine::expandAffineExpr(b, op.getLoc(), index,
                                          op.getIndices(), {});
        }));
  }));
  op.erase();
}

struct FuseDequantization : impl::FuseDequantizationBase<FuseDequantization> {
  void runOnOperation() override {
    getOperation().walk([](GenericOp op) {
      if (matchContraction(op))
        for (unsigned position = op.getNumDpsInputs(); position-- > 0;)
          op = fuseInput(op, position);
    });
    getOperation().walk(fuseIntoExtract);
  }
};

} // namespace
} // namespace tercet
