#include "compiler/ir/Quantization.h"

#include "compiler/ir/ValueSet.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tercet {
namespace {

constexpr unsigned kMaxBits = 8;

struct Range {
  int64_t least;
  int64_t most;
};

/// The bounds of a small signed integer, or of an f32 that is one.
std::optional<Range> getRange(Value value) {
  APInt integer;
  APFloat number(0.0F);
  llvm::APSInt whole(kMaxBits + 1, /*isUnsigned=*/false);
  bool isExact = false;
  if (matchPattern(value, m_ConstantInt(&integer)) &&
      integer.isSignedIntN(kMaxBits + 1))
    return Range{integer.getSExtValue(), integer.getSExtValue()};
  if (value.getType().isF32() &&
      matchPattern(value, m_ConstantFloat(&number)) &&
      number.convertToInteger(whole, APFloat::rmTowardZero, &isExact) ==
          APFloat::opOK)
    return Range{whole.getSExtValue(), whole.getSExtValue()};

  auto isSmall = [](Type type) {
    return type.isInteger() && type.getIntOrFloatBitWidth() <= kMaxBits;
  };
  Operation *op = value.getDefiningOp();
  if (value.getType().isF32() || value.getType().isInteger()) {
    if (isa_and_present<arith::ExtSIOp, arith::SIToFPOp>(op))
      return getRange(op->getOperand(0));
    if (isa_and_present<arith::ExtUIOp, arith::UIToFPOp>(op)) {
      Type from = op->getOperand(0).getType();
      std::optional<Range> range = getRange(op->getOperand(0));
      if (range && range->least >= 0)
        return range;
      if (isSmall(from))
        return Range{0, (1 << from.getIntOrFloatBitWidth()) - 1};
    }
  }
  if (!isSmall(value.getType()))
    return std::nullopt;
  int64_t half = 1 << (value.getType().getIntOrFloatBitWidth() - 1);
  return Range{-half, half - 1};
}

bool dependsOn(Value value, Value element) {
  SmallVector<Value> pending = {value};
  DenseSet<Value> seen;
  while (!pending.empty())
    if (Value next = pending.pop_back_val(); seen.insert(next).second)
      if (Operation *op = next.getDefiningOp();
          op && op->getBlock() == element.getParentBlock())
        llvm::append_range(pending, op->getOperands());
  return seen.contains(element);
}

bool isExtension(Operation *op) {
  return isa_and_present<arith::ExtSIOp, arith::ExtUIOp, arith::SIToFPOp,
                         arith::UIToFPOp>(op);
}

/// If `value` is `element` extended, whether that takes it as signed.
std::optional<bool> matchExtension(Value value, Value element) {
  if (value == element)
    return true;
  if (!getRange(value) || !isExtension(value.getDefiningOp()))
    return std::nullopt;
  Value source = value.getDefiningOp()->getOperand(0);
  bool isSigned = isa<arith::ExtSIOp, arith::SIToFPOp>(value.getDefiningOp());
  if (source == element)
    return isSigned;
  std::optional<bool> first = matchExtension(source, element);
  // Copies of the sign would count as digits.
  return first == true && !isSigned ? std::nullopt : first;
}

} // namespace

Scaled splitScale(const Contraction::Factor &factor) {
  if (auto product = factor.value.getDefiningOp<arith::MulFOp>())
    for (unsigned side : {0, 1})
      if (!dependsOn(product->getOperand(side), factor.getElement()))
        return {product->getOperand(1 - side), product->getOperand(side)};
  return {factor.value, {}};
}

bool canScaleLate(const Contraction::Factor &factor) {
  auto [unscaled, scale] = splitScale(factor);
  return scale &&
         (!mayHaveExtremeScale(factor) ||
          ValueSets().get({unscaled}).getMagnitude() <= kLargestUnscaled);
}

bool mayHaveExtremeScale(const Contraction::Factor &factor) {
  return splitScale(factor).scale &&
         !factor.value.getDefiningOp()->hasAttr(kModerateAttr);
}

static bool isExtendedWith(const Contraction::Factor &factor,
                           StringRef attribute) {
  return llvm::any_of(factor.getElement().getUsers(), [&](Operation *user) {
    return user->hasAttr(attribute);
  });
}

bool hasNarrowElements(const Contraction::Factor &factor) {
  return isExtendedWith(factor, kNarrowAttr);
}

bool hasSixBitElements(const Contraction::Factor &factor) {
  return isExtendedWith(factor, kSixBitAttr);
}

bool hasMostlySmallElements(const Contraction::Factor &factor) {
  return isExtendedWith(factor, kMostlySmallAttr);
}

Value isExtremeScale(Builder &b, Value scales) {
  return b.create<arith::CmpFOp>(
      arith::CmpFPredicate::OGT, b.create<math::AbsFOp>(scales),
      createScalarOrSplatConstant(
          b, b.getLoc(), scales.getType(),
          APFloat(static_cast<float>(kLargestLateScale))));
}

std::optional<QuantizedIntegers>
matchQuantizedIntegers(const Contraction::Factor &factor) {
  Value element = factor.getElement();
  auto [value, scale] = splitScale(factor);
  if (!element.getType().isInteger() || !getRange(element) ||
      !(value.getType().isF32() || value.getType().isInteger(32)))
    return std::nullopt;
  if (std::optional<bool> isSigned = matchExtension(value, element))
    return QuantizedIntegers{*isSigned, {}, scale};

  while (
      isa_and_present<arith::ExtSIOp, arith::SIToFPOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  Operation *difference = value.getDefiningOp();
  if (!isa_and_present<arith::SubIOp, arith::SubFOp>(difference))
    return std::nullopt;
  Value zeroPoint = difference->getOperand(1);
  std::optional<bool> isSigned =
      matchExtension(difference->getOperand(0), element);
  std::optional<Range> x = getRange(difference->getOperand(0));
  std::optional<Range> z = getRange(zeroPoint);
  unsigned width = value.getType().getIntOrFloatBitWidth();
  if (!isSigned || dependsOn(zeroPoint, element) || !x || !z ||
      !llvm::isIntN(width, x->least - z->most) ||
      !llvm::isIntN(width, x->most - z->least))
    return std::nullopt;
  return QuantizedIntegers{*isSigned, zeroPoint, scale};
}

} // namespace tercet
