#include "compiler/graph/Masks.h"

#include "compiler/graph/Elements.h"
#include "compiler/ir/Combiners.h"
#include "compiler/ir/Constants.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {

namespace {

/// Whether a key still counts if some value is this constant.
using Keeps = function_ref<bool(Attribute)>;

bool isTrue(Attribute flag) {
  return cast<IntegerAttr>(flag).getValue().getBoolValue();
}
bool isFalse(Attribute flag) { return !isTrue(flag); }

/// Exporters mask with -infinity, or with the least value of f32, bf16 or f16.
bool isUnmasked(Attribute score) {
  constexpr double kLeastHalf = -65504;
  return !(cast<FloatAttr>(score).getValueAsDouble() <= kLeastHalf);
}

/// Null if the op's folder does not know.
Attribute foldWith(Operation *op, ArrayRef<Attribute> operands) {
  // A folder may change its op.
  OwningOpRef<Operation *> copy = op->clone();
  SmallVector<OpFoldResult> results;
  if (failed(copy->fold(operands, results)) || results.size() != 1)
    return {};
  auto folded = dyn_cast<Attribute>(results[0]);
  if (!folded)
    for (auto [operand, constant] : llvm::zip(op->getOperands(), operands))
      if (operand == cast<Value>(results[0]))
        folded = constant;
  return isa_and_present<IntegerAttr, FloatAttr>(folded) ? folded : Attribute();
}

int64_t getCoefficient(AffineExpr expr, unsigned dimension,
                       unsigned dimensions) {
  AffineExpr known =
      expr.replaceSymbols(getAffineConstantExpr(0, expr.getContext()));
  auto coefficients = getCoefficients(known, dimensions);
  return coefficients ? (*coefficients)[dimension] : 0;
}

/// Collects conditions that a key must meet to count. The dimensions are those
/// of the scores, which end with the query and the key.
class Finder {
public:
  explicit Finder(unsigned key) : key(key) {}

  /// A key counts only if `keeps` holds for `element`.
  void require(const Element &element, Keeps keeps) {
    if (--steps < 0)
      return;
    if (isa<TensorType>(element.value.getType()))
      return requireBand(element, keeps);
    Operation *op = element.value.getDefiningOp();
    if (!op || element.at.empty() ||
        !isa<arith::ArithDialect>(op->getDialect()) || op->getNumResults() != 1)
      return;
    SmallVector<Element> operands;
    SmallVector<Attribute> constants;
    for (unsigned position : llvm::seq(op->getNumOperands()))
      constants.push_back(
          operands.emplace_back(element.getOperand(position)).getConstant());

    auto drops = [&](bool flag) {
      return !keeps(BoolAttr::get(op->getContext(), flag));
    };
    bool isFlag = element.value.getType().isInteger(1);
    if (isa<arith::SelectOp>(op)) {
      for (unsigned side : {1, 2})
        if (constants[side] && !keeps(constants[side])) {
          require(operands[0], side == 1 ? isFalse : isTrue);
          require(operands[3 - side], keeps);
        }
    } else if (isa<arith::AddFOp>(op) && !constants[0] && !constants[1]) {
      if (!keeps(FloatAttr::get(element.value.getType(), -HUGE_VAL)))
        for (const Element &term : operands)
          require(term, isUnmasked);
    } else if (isFlag && ((isa<arith::AndIOp>(op) && drops(false)) ||
                          (isa<arith::OrIOp>(op) && drops(true)))) {
      for (const Element &operand : operands)
        require(operand, keeps);
    } else if (auto comparison = dyn_cast<arith::CmpIOp>(op);
               comparison && drops(false) != drops(true) &&
               requireOrder(comparison, operands, drops(false))) {
      return;
    } else if (llvm::count(constants, Attribute()) == 1) {
      size_t open = llvm::find(constants, Attribute()) - constants.begin();
      require(operands[open], [&](Attribute operand) {
        constants[open] = operand;
        Attribute result = foldWith(op, constants);
        return !result || keeps(result);
      });
    }
  }

  Mask mask;

private:
  /// Gives whether the comparison is one of the key's position.
  bool requireOrder(arith::CmpIOp op, ArrayRef<Element> operands, bool holds) {
    using enum arith::CmpIPredicate;
    arith::CmpIPredicate predicate =
        holds ? op.getPredicate() : arith::invertPredicate(op.getPredicate());
    if (!llvm::is_contained({slt, sle, sgt, sge}, predicate))
      return false;
    bool isLess = predicate == slt || predicate == sle;
    bool isOfKey = false;
    for (AffineExpr greater : operands[isLess].getBounds(key, true))
      for (AffineExpr lesser : operands[!isLess].getBounds(key, false)) {
        // The key counts only while this is large enough.
        AffineExpr margin = greater - lesser;
        int64_t byKey = getCoefficient(margin, key, key + 1),
                byQuery = getCoefficient(margin, key - 1, key + 1);
        mask.isCausal |= byKey < 0 && byQuery == -byKey;
        mask.hasLength |= byKey < 0 && byQuery == 0;
        mask.hasWindow |= byKey > 0 && (byQuery == -byKey || byQuery == 0);
        isOfKey |= byKey != 0;
      }
    return isOfKey;
  }

  /// For a constant of two values, whose last dimensions are the query and the
  /// key.
  void requireBand(const Element &element, Keeps keeps) {
    ElementsAttr constant;
    size_t rank = element.at.size();
    auto follows = [&](AffineExpr index, unsigned dimension, unsigned other) {
      return getCoefficient(index, dimension, key + 1) == 1 &&
             !index.isFunctionOfDim(other);
    };
    if (!matchPattern(element.value, m_Constant(&constant)) ||
        !hasContents(constant) || constant.empty() || rank < 2 ||
        !follows(element.at[rank - 2], key - 1, key) ||
        !follows(element.at[rank - 1], key, key - 1) ||
        getStorageBits(constant.getElementType()) < 8)
      return;
    ShapedType type = constant.getShapedType();
    int64_t rows = type.getDimSize(rank - 2),
            columns = type.getDimSize(rank - 1);
    size_t width = getStorageBits(type.getElementType()) / 8;
    auto [bytes, owner] = getBufferContents(constant);

    SmallVector<std::pair<ArrayRef<char>, bool>, 2> verdicts;
    // Of the key's position less the query's, where the key counts.
    int64_t least = INT64_MAX, most = INT64_MIN;
    for (int64_t flat = 0; flat < type.getNumElements(); ++flat) {
      ArrayRef value(&bytes[flat * width], width);
      auto *verdict = llvm::find_if(
          verdicts, [&](const auto &known) { return known.first == value; });
      if (verdict == verdicts.end()) {
        if (verdicts.size() == 2)
          return;
        verdict = &verdicts.emplace_back(
            value,
            keeps(
                readDense(type.clone({1}), value).getSplatValue<Attribute>()));
      }
      if (verdict->second) {
        int64_t distance = flat % columns - flat / columns % rows;
        least = std::min(least, distance);
        most = std::max(most, distance);
      }
    }
    mask.isCausal |= most < columns - 1;
    mask.hasWindow |= least > 1 - rows;
  }

  unsigned key;
  /// Bounds the time that one attention takes.
  int steps = 256;
};

} // namespace

Mask findMask(RowsOp softmax) {
  unsigned key = softmax.getRank();
  Finder finder(key);
  for (GenericOp op : getGenerics(softmax)) {
    SmallVector<Operation *> combiners = findCombiners(op);
    if (op.getNumLoops() != key + 1 || op.getNumReductionLoops() != 1 ||
        combiners.size() != 1)
      continue;
    Operation *combiner = combiners[0];
    Element term = Element{combiner->getOperand(combiner->getOperand(0) ==
                                                op.getRegionOutputArgs()[0]),
                           llvm::to_vector(AffineMap::getMultiDimIdentityMap(
                                               key + 1, op.getContext())
                                               .getResults())}
                       .trace();
    // A softmax starts with its maximum, or without one, with its sum.
    if (isa<arith::MaximumFOp, arith::MaxNumFOp>(combiner))
      finder.require(term, isUnmasked);
    else if (term.value.getDefiningOp<math::ExpOp>())
      finder.require(term.getOperand(0), isUnmasked);
    break;
  }
  return finder.mask;
}

} // namespace tercet
