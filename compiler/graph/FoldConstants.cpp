#include "compiler/graph/Evaluate.h"
#include "compiler/graph/Passes.h"
#include "compiler/graph/Recipe.h"
#include "compiler/ir/Constants.h"
#include "compiler/ir/Generics.h"
#include "compiler/ir/Ops.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {
#define GEN_PASS_DEF_FOLDCONSTANTS
#include "compiler/graph/Passes.h.inc"

namespace {

ElementsAttr getConstant(Value value) {
  ElementsAttr constant;
  return matchPattern(value, m_Constant(&constant)) && hasContents(constant)
             ? constant
             : ElementsAttr();
}

/// Folding interns an attribute for every intermediate element, so it suits
/// per-channel vectors and not whole weights.
DenseElementsAttr getSmallConstant(Value value) {
  ElementsAttr constant = getConstant(value);
  if (!constant ||
      constant.getNumElements() > kMostSmallElements.get(value.getContext()))
    return {};
  return toDense(constant);
}

ElementsAttr foldSlice(GenericOp op, ShapedType type) {
  SmallVector<AffineExpr> indices(
      op.getIndexingMapsArray().back().getResults());
  tensor::ExtractOp read = traceSlice(op, indices);
  ElementsAttr source = read ? getConstant(read.getTensor()) : ElementsAttr();
  if (!source || holdsCheck(op) || type.getElementType().isInteger(1) ||
      type.getNumElements() > source.getNumElements())
    return {};
  return gatherConstant(
      source, AffineMap::get(type.getRank(), 0, indices, op.getContext()),
      type.getShape());
}

ElementsAttr fold(GenericOp op, bool movesLarge) {
  if (op.getNumResults() != 1 || !isElementwise(op) || op.hasDynamicShape())
    return {};
  auto type = cast<ShapedType>(op.getResult(0).getType());
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  if (!maps.back().isIdentity() ||
      (!movesLarge &&
       type.getNumElements() > kMostSmallElements.get(op.getContext())))
    return {};
  if (op.getNumDpsInputs() == 0)
    return foldSlice(op, type);
  if (isCopy(op) && maps[0].isPermutation() &&
      !type.getElementType().isInteger(1))
    if (ElementsAttr source = getConstant(op.getInputs()[0]))
      return gatherConstant(source, maps[0], type.getShape());

  SmallVector<DenseElementsAttr> inputs;
  for (Value input : op.getInputs()) {
    inputs.push_back(getSmallConstant(input));
    if (!inputs.back())
      return {};
  }
  // A broadcast is cheaper to run than to store.
  if (llvm::none_of(inputs, [&](DenseElementsAttr input) {
        return input.getNumElements() >= type.getNumElements();
      }))
    return {};

  SmallVector<int64_t> strides = computeStrides(type.getShape());
  SmallVector<Attribute> elements;
  DenseMap<Value, Attribute> known;
  for (int64_t flat = 0; flat < type.getNumElements(); ++flat) {
    SmallVector<int64_t> point = delinearize(flat, strides);
    for (auto [input, map, argument] :
         llvm::zip(inputs, maps, op.getRegionInputArgs())) {
      if (!map.isProjectedPermutation())
        return {};
      int64_t position = 0;
      for (auto [dimension, size] : llvm::enumerate(input.getType().getShape()))
        position = position * size + point[map.getDimPosition(dimension)];
      known[argument] = input.getValues<Attribute>()[position];
    }
    elements.push_back(evaluate(*op.getBody(), known));
    if (!elements.back())
      return {};
  }
  return DenseElementsAttr::get(type, elements);
}

ElementsAttr foldView(Operation *op) {
  ElementsAttr source = getConstant(op->getOperand(0));
  auto type = cast<ShapedType>(op->getResult(0).getType());
  if (!source || !type.hasStaticShape() ||
      type.getNumElements() != source.getNumElements())
    return {};
  return reshapeConstant(source, type);
}

struct FoldConstants : impl::FoldConstantsBase<FoldConstants> {
  using Base::Base;

  void runOnOperation() override {
    IRRewriter rewriter(getOperation());
    getOperation().walk([&](Operation *op) {
      ElementsAttr folded;
      if (auto generic = dyn_cast<GenericOp>(op))
        folded = fold(generic, movesLarge);
      else if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op))
        folded = foldView(op);
      if (folded) {
        rewriter.setInsertionPoint(op);
        rewriter.replaceOpWithNewOp<arith::ConstantOp>(op, folded);
      }
    });
  }
};

} // namespace
} // namespace tercet
