#include "compiler/codegen/PlainSoftmax.h"

#include "compiler/codegen/native/Elementary.h"
#include "compiler/ir/Combiners.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {
namespace {

Value getYielded(GenericOp op) {
  return op.getBody()->getTerminator()->getOperand(0);
}

/// Whether `value` is the element of `tensor` at the place of its own op's.
bool reads(Value value, Value tensor) {
  if (auto extension = value.getDefiningOp<arith::ExtFOp>())
    value = extension.getIn();
  auto argument = dyn_cast<BlockArgument>(value);
  auto op = dyn_cast<GenericOp>(value.getParentBlock()->getParentOp());
  if (!argument || !op)
    return false;
  OpOperand *operand = op.getMatchingOpOperand(argument);
  AffineMap map = op.getMatchingIndexingMap(operand);
  return operand->get() == tensor &&
         llvm::all_of(llvm::enumerate(map.getResults()), [&](auto index) {
           return index.value() ==
                  getAffineDimExpr(index.index(), op.getContext());
         });
}

/// The constant that `op` starts from, if it combines the elements of `tensor`
/// in f32 by one of `Combiners`.
template <typename... Combiners>
FloatAttr matchReduction(GenericOp op, Value tensor) {
  SmallVector<Operation *> combiners = findCombiners(op);
  Value fill = getFillValue(op.getDpsInits()[0]);
  FloatAttr start;
  if (combiners.size() != 1 || !isa<Combiners...>(combiners[0]) || !fill ||
      op.getNumReductionLoops() != 1 || !fill.getType().isF32() ||
      !matchPattern(fill, m_Constant(&start)) ||
      llvm::none_of(combiners[0]->getOperands(),
                    [&](Value term) { return reads(term, tensor); }))
    return {};
  return start;
}

/// The `x` of `isnan(x) ? 0 : x`, or null.
Value matchClearedNaN(Value value) {
  auto select = value.getDefiningOp<arith::SelectOp>();
  auto test =
      select ? select.getCondition().getDefiningOp<arith::CmpFOp>() : nullptr;
  if (!test || test.getLhs() != test.getRhs())
    return {};
  using enum arith::CmpFPredicate;
  bool findsNaN = llvm::is_contained({UNE, UNO}, test.getPredicate());
  Value kept = select->getOperand(1 + findsNaN), tested = test.getLhs();
  if (auto extension = tested.getDefiningOp<arith::ExtFOp>();
      extension && tested != kept)
    tested = extension.getIn();
  return (findsNaN || llvm::is_contained({OEQ, ORD}, test.getPredicate())) &&
                 tested == kept &&
                 matchPattern(select->getOperand(2 - findsNaN),
                              m_AnyZeroFloat())
             ? kept
             : Value();
}

/// Sets the fields from `shares` on.
bool matchShares(PlainSoftmax &plain, Value powers, Value sums) {
  Value value = getYielded(plain.shares);
  for (;; plain.isUnrounded = false) {
    Operation *op = value.getDefiningOp();
    if (isa_and_present<arith::ExtFOp, arith::TruncFOp>(op) &&
        getElementTypeOrSelf(value).getIntOrFloatBitWidth() >= 16) {
      value = op->getOperand(0);
    } else if (Value kept = matchClearedNaN(value)) {
      value = kept;
      plain.clearsNaN = true;
    } else {
      break;
    }
  }
  if (auto quotient = value.getDefiningOp<arith::DivFOp>()) {
    plain.power = quotient.getLhs();
    plain.sum = quotient.getRhs();
  } else if (auto product = value.getDefiningOp<arith::MulFOp>()) {
    for (unsigned side : {0, 1})
      if (auto inverse =
              product->getOperand(side).getDefiningOp<arith::DivFOp>();
          inverse && matchPattern(inverse.getLhs(), m_OneFloat())) {
        plain.power = product->getOperand(1 - side);
        plain.sum = inverse.getRhs();
      }
  }
  return plain.power && value.getType().isF32() && reads(plain.power, powers) &&
         reads(plain.sum, sums);
}

} // namespace

std::optional<PlainSoftmax> PlainSoftmax::match(const Attention &attention) {
  ArrayRef<Stage> stages = attention.softmax.stages;
  const Stage &product = attention.scores.stages[0];
  Value fill = getFillValue(GenericOp(product.root).getDpsInits()[0]);
  const Contraction::Factor &share = attention.outputProduct.a;
  auto extension = share.value.getDefiningOp<arith::ExtFOp>();
  if (stages.size() != 4 || !fill || !matchPattern(fill, m_AnyZeroFloat()) ||
      !KernelScope::isVectorizable(product.getLast()) ||
      (extension ? extension.getIn() : share.value) != share.getElement() ||
      llvm::any_of(stages, [&](Stage stage) {
        return stage.root.getNumResults() != 1 ||
               stage.root.getNumLoops() !=
                   attention.softmax.rowRank.value_or(0) + 1;
      }))
    return std::nullopt;

  GenericOp maximum = stages[0].root, powers = stages[1].root,
            sum = stages[2].root;
  Value scores = attention.scores.getResult();
  FloatAttr least =
      matchReduction<arith::MaximumFOp, arith::MaxNumFOp>(maximum, scores);
  FloatAttr nothing = matchReduction<arith::AddFOp>(sum, powers.getResult(0));
  auto power = getYielded(powers).getDefiningOp<math::ExpOp>();
  auto exponent =
      power ? power.getOperand().getDefiningOp<arith::SubFOp>() : nullptr;
  if (!least ||
      !(least.getValueAsDouble() <= std::numeric_limits<float>::lowest()) ||
      !nothing || !nothing.getValue().isZero() || !exponent ||
      !exponent.getType().isF32() || !isElementwise(powers) ||
      !isElementwise(stages[3].root) || !reads(exponent.getLhs(), scores) ||
      !reads(exponent.getRhs(), maximum.getResult(0)))
    return std::nullopt;
  PlainSoftmax plain{findCombiners(sum)[0], least, stages[3].root, {}, {}};
  if (!matchShares(plain, powers.getResult(0), sum.getResult(0)))
    return std::nullopt;
  return plain;
}

void markSoftmaxPowers(const Fusion &rows) {
  for (auto [first, second] :
       llvm::zip(rows.stages, llvm::drop_begin(rows.stages))) {
    GenericOp maximum = first.root, powers = second.root;
    if (maximum.getNumDpsInputs() != 1 || maximum.getNumResults() != 1 ||
        !maximum.getIndexingMapsArray()[0].isIdentity() ||
        !matchReduction<arith::MaximumFOp, arith::MaxNumFOp>(
            maximum, maximum.getInputs()[0]))
      continue;
    powers.walk([&](math::ExpOp power) {
      auto exponent = power.getOperand().getDefiningOp<arith::SubFOp>();
      if (exponent && reads(exponent.getLhs(), maximum.getInputs()[0]) &&
          reads(exponent.getRhs(), maximum.getResult(0))) {
        auto mark = UnitAttr::get(power.getContext());
        power->setAttr(kNotPositiveAttr, mark);
        if (maximum->hasOneUse() && exponent.getRhs().hasOneUse() &&
            isa<BlockArgument>(exponent.getRhs()) && exponent->hasOneUse())
          findCombiners(maximum)[0]->setAttr(kAnyZeroAttr, mark);
      }
    });
  }
}

std::optional<ScoreMask> ScoreMask::match(const Attention &attention) {
  Stage stage = attention.scores.stages[0];
  if (!stage.epilogue)
    return std::nullopt;
  ScoreMask mask{.keyTests = KeyTests::match(stage, attention.scoreProduct.n)};
  bool masks = false;
  // 0 times an infinite scale is a NaN that neither end of a range shows, once
  // a step has brought those ends back to finite numbers.
  bool mayHideNaN = false;
  Value value =
      stage.epilogue.getMatchingBlockArgument(&*stage.root->use_begin());
  while (value != getYielded(stage.epilogue) && value.hasOneUse()) {
    OpOperand &use = *value.use_begin();
    Operation *op = use.getOwner();
    bool isFirst = use.getOperandNumber() == 0;
    if (op->getBlock() != stage.epilogue.getBody() || op->getNumResults() != 1)
      return std::nullopt;
    if (isa<arith::MulFOp>(op) || (isa<arith::DivFOp>(op) && isFirst)) {
      APFloat scale(0.0);
      bool isKnown =
          matchPattern(op->getOperand(isFirst), m_ConstantFloat(&scale)) &&
          scale.isFiniteNonZero();
      mask.rises &= isKnown && !scale.isNegative();
      mayHideNaN |= !isKnown;
    } else if (isa<arith::AddFOp, arith::SubFOp, arith::SelectOp>(op)) {
      mask.rises &= !isa<arith::SubFOp>(op) || isFirst;
      masks |= !matchPattern(op->getOperand(isFirst), m_Constant());
    } else if (isa<math::TanhOp, arith::MaximumFOp, arith::MinimumFOp>(op)
                   ? mayHideNaN
                   : !isa<arith::ExtFOp, arith::TruncFOp>(op)) {
      return std::nullopt;
    }
    value = op->getResult(0);
    // Tiny floats overflow to NaN, or have no sign.
    if (getElementTypeOrSelf(value).getIntOrFloatBitWidth() < 16)
      return std::nullopt;
  }
  return masks && value == getYielded(stage.epilogue) ? std::optional(mask)
                                                      : std::nullopt;
}

} // namespace tercet
