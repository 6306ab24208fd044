#include "compiler/graph/Elements.h"

#include "compiler/ir/Constants.h"
#include "compiler/ir/KernelOps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {

namespace {

using Indices = SmallVector<AffineExpr>;

/// Bounds the time spent on arithmetic that uses each value twice.
constexpr int kMostDepth = 12;

/// The element that a view shows, if that needs no division.
std::optional<Element> traceView(const Element &element) {
  MLIRContext *context = element.value.getContext();
  Operation *op = element.value.getDefiningOp();
  if (isa_and_present<tensor::CastOp>(op))
    return Element{op->getOperand(0), element.at};
  Indices at;
  if (auto expand = dyn_cast_if_present<tensor::ExpandShapeOp>(op)) {
    for (const ReassociationIndices &group : expand.getReassociationIndices()) {
      AffineExpr &index = at.emplace_back(getAffineConstantExpr(0, context));
      for (int64_t dimension : group) {
        int64_t size = expand.getType().getDimSize(dimension);
        if (size == 1)
          continue;
        if (ShapedType::isDynamic(size) && index != 0)
          return std::nullopt;
        index = (index == 0 ? index : index * size) + element.at[dimension];
      }
    }
    return Element{expand.getSrc(), at};
  }
  auto collapse = dyn_cast_if_present<tensor::CollapseShapeOp>(op);
  if (!collapse)
    return std::nullopt;
  ArrayRef<int64_t> shape = collapse.getSrcType().getShape();
  at.assign(shape.size(), getAffineConstantExpr(0, context));
  for (auto [group, index] :
       llvm::zip(collapse.getReassociationIndices(), element.at)) {
    llvm::erase_if(group,
                   [&](int64_t dimension) { return shape[dimension] == 1; });
    if (group.size() > 1)
      return std::nullopt;
    if (!group.empty())
      at[group[0]] = index;
  }
  return Element{collapse.getSrc(), at};
}

std::optional<Element> traceTensor(const Element &element) {
  auto result = dyn_cast<OpResult>(element.value);
  if (result && isKernelOp(result.getOwner()))
    return Element{result.getOwner()->getRegion(0).front().back().getOperand(
                       result.getResultNumber()),
                   element.at};
  auto op = element.value.getDefiningOp<GenericOp>();
  if (!op || !isElementwise(op))
    return traceView(element);
  AffineMap map = op.getIndexingMapMatchingResult(result);
  Indices loops(op.getNumLoops());
  for (auto [dimension, index] : llvm::enumerate(element.at))
    loops[map.getDimPosition(dimension)] = index;
  return Element{op.getBody()->back().getOperand(result.getResultNumber()),
                 loops};
}

/// Whether `tensor` is a constant that counts up by 1.
bool isRange(Value tensor) {
  ElementsAttr constant;
  if (!matchPattern(tensor, m_Constant(&constant)) || !hasContents(constant) ||
      !constant.getElementType().isInteger(64) ||
      constant.getShapedType().getRank() != 1 ||
      constant.getNumElements() < 2 ||
      constant.getNumElements() > kMostSmallElements.get(constant.getContext()))
    return false;
  auto values = llvm::to_vector(toDense(constant).getValues<uint64_t>());
  for (size_t i = 1; i < values.size(); ++i)
    if (values[i] - values[i - 1] != 1)
      return false;
  return true;
}

/// `isOpaque` says whether an index makes a value that is not understood unfit
/// to stand as the symbol.
AffineExpr linearize(const Element &element,
                     function_ref<bool(AffineExpr)> isOpaque, int depth) {
  Value value = element.value;
  AffineExpr unknown = getAffineSymbolExpr(0, value.getContext());
  if (element.getConstant() || element.at.empty())
    return unknown;
  if (isa<TensorType>(value.getType()))
    return isRange(value)                       ? element.at[0] + unknown
           : llvm::any_of(element.at, isOpaque) ? AffineExpr()
                                                : unknown;
  Operation *op = value.getDefiningOp();
  if (!op || depth == kMostDepth || op->getNumRegions() != 0)
    return {};
  if (auto index = dyn_cast<linalg::IndexOp>(op))
    return element.at[index.getDim()];

  Indices operands;
  for (auto [position, operand] : llvm::enumerate(op->getOperands())) {
    // What is read from a table varies only with the indices beside it.
    operands.push_back(
        isa<TensorType>(operand.getType())
            ? unknown
            : linearize(element.getOperand(position), isOpaque, depth + 1));
    if (!operands.back())
      return {};
  }
  auto isOne = [&](unsigned position) {
    auto constant = dyn_cast_if_present<IntegerAttr>(
        element.getOperand(position).getConstant());
    return constant && constant.getValue().isOne();
  };
  if (isa<arith::AddIOp>(op))
    return operands[0] + operands[1];
  if (isa<arith::SubIOp>(op))
    return operands[0] - operands[1];
  if (isa<arith::IndexCastOp, arith::ExtSIOp, arith::TruncIOp>(op) &&
      !value.getType().isInteger(1))
    return operands[0];
  if (isa<arith::MulIOp>(op) && (isOne(0) || isOne(1)))
    return operands[isOne(0)];
  return llvm::any_of(operands, isOpaque) ? AffineExpr() : unknown;
}

Indices bound(const Element &element, unsigned dimension, bool isUpper,
              int depth) {
  constexpr int kMostBoundDepth = 4;
  Operation *op = element.value.getDefiningOp();
  if (op && !element.at.empty() && !isa<TensorType>(element.value.getType()) &&
      depth < kMostBoundDepth) {
    auto boundOperand = [&](unsigned position, bool upper) {
      return bound(element.getOperand(position), dimension, upper, depth + 1);
    };
    if (isUpper ? isa<arith::MinSIOp>(op) : isa<arith::MaxSIOp>(op)) {
      Indices bounds = boundOperand(0, isUpper);
      bounds.append(boundOperand(1, isUpper));
      return bounds;
    }
    if (isa<arith::AddIOp, arith::SubIOp>(op)) {
      bool adds = isa<arith::AddIOp>(op);
      Indices bounds, rights = boundOperand(1, isUpper == adds);
      for (AffineExpr left : boundOperand(0, isUpper))
        for (AffineExpr right : rights)
          bounds.push_back(adds ? left + right : left - right);
      return bounds;
    }
  }
  AffineExpr exact = linearize(
      element,
      [&](AffineExpr index) { return index.isFunctionOfDim(dimension); }, 0);
  return exact ? Indices{exact} : Indices();
}

std::optional<Element> traceScalar(const Element &element) {
  auto op =
      dyn_cast<GenericOp>(Value(element.value).getParentBlock()->getParentOp());
  if (!op)
    return element.at.empty() ? std::nullopt
                              : std::optional(Element{element.value, {}});
  if (auto argument = dyn_cast<BlockArgument>(element.value)) {
    OpOperand *operand = op.getMatchingOpOperand(argument);
    if (op.isDpsInit(operand))
      return std::nullopt;
    return Element{
        operand->get(),
        llvm::map_to_vector(
            op.getMatchingIndexingMap(operand).getResults(),
            [&](AffineExpr index) { return index.replaceDims(element.at); })};
  }
  auto extract = element.value.getDefiningOp<tensor::ExtractOp>();
  if (!extract)
    return std::nullopt;
  Element source{extract.getTensor(), {}};
  for (Value index : extract.getIndices()) {
    source.at.push_back(linearize(
        Element{index, element.at}.trace(),
        [](AffineExpr expr) { return !expr.isSymbolicOrConstant(); }, 0));
    if (!source.at.back())
      return std::nullopt;
  }
  return source;
}

} // namespace

Element Element::trace() const {
  Element element = *this;
  while (std::optional<Element> source =
             isa<TensorType>(element.value.getType()) ? traceTensor(element)
                                                      : traceScalar(element))
    element = *source;
  return element;
}

Attribute Element::getConstant() const {
  Attribute constant;
  if (!matchPattern(value, m_Constant(&constant)))
    return {};
  if (auto splat = dyn_cast<SplatElementsAttr>(constant))
    return splat.getSplatValue<Attribute>();
  return isa<ElementsAttr>(constant) ? Attribute() : constant;
}

Indices Element::getBounds(unsigned dimension, bool isUpper) const {
  return bound(*this, dimension, isUpper, 0);
}

} // namespace tercet
