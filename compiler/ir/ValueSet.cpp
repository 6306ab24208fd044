#include "compiler/ir/ValueSet.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using llvm::APFloat;

namespace tercet {
namespace {

ValueSet between(double least, double most, int quantum, bool isFinite = true) {
  ValueSet set{least, most, 1, quantum, isFinite};
  double steps = std::ldexp(set.getMagnitude(), -quantum);
  if (steps > 1)
    set.precision =
        static_cast<int>(std::ceil(std::log2(std::min(steps, 0x1p99))));
  return set;
}

ValueSet ofNumber(double number) {
  if (number == 0 || !std::isfinite(number))
    return {.isFinite = number == 0};
  int quantum = std::ilogb(number);
  while (std::fmod(number, std::ldexp(1, quantum)) != 0)
    --quantum;
  return {number, number, std::ilogb(number) - quantum + 1, quantum};
}

ValueSet multiply(const ValueSet &x, const ValueSet &y) {
  auto [least, most] = std::minmax(
      {x.least * y.least, x.least * y.most, x.most * y.least, x.most * y.most});
  ValueSet set =
      between(least, most, x.quantum + y.quantum, x.isFinite && y.isFinite);
  // A power of two adds no bit.
  set.precision =
      std::min(set.precision, x.precision + y.precision -
                                  (x.precision == 1 || y.precision == 1));
  return set;
}

/// The operand of a conversion.
std::optional<Number> getSource(Operation *op) {
  if (!isa_and_present<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp,
                       arith::FPToSIOp, arith::SIToFPOp, arith::TruncFOp,
                       arith::TruncIOp, arith::UIToFPOp, tensor::SplatOp>(op) ||
      isa<IndexType>(op->getOperand(0).getType()))
    return std::nullopt;
  return Number{op->getOperand(0), isa<arith::ExtUIOp, arith::UIToFPOp>(op)};
}

} // namespace

ValueSet ValueSet::ofType(Type type, bool isUnsigned) {
  auto floats = dyn_cast<FloatType>(type);
  if (!floats) {
    double count = std::ldexp(
        1,
        type.isIndex() ? 64 : static_cast<int>(type.getIntOrFloatBitWidth()));
    return isUnsigned ? between(0, count - 1, 0)
                      : between(-count / 2, count / 2 - 1, 0);
  }
  const llvm::fltSemantics &format = floats.getFloatSemantics();
  auto precision = static_cast<int>(APFloat::semanticsPrecision(format));
  double largest = APFloat::getLargest(format).convertToDouble();
  return {-largest, largest, precision,
          APFloat::semanticsMinExponent(format) - precision + 1,
          !APFloat::semanticsHasNaN(format)};
}

bool ValueSet::fits(Type type, bool isUnsigned) const {
  ValueSet all = ofType(type, isUnsigned);
  if (!isa<FloatType>(type))
    // Bounds this large are no longer exact.
    return isFinite && quantum >= 0 && least >= all.least && most <= all.most &&
           getMagnitude() < 0x1p52;
  // Tiny floats lack infinities, signs or zeros.
  return type.getIntOrFloatBitWidth() >= 16 && precision <= all.precision &&
         quantum >= all.quantum &&
         std::ilogb(getMagnitude()) <= std::ilogb(all.most);
}

Value convertExactly(Builder &b, Number number, Type type) {
  auto [value, isUnsigned] = number;
  if (value.getType() == type)
    return value;
  // Not every two floats have a conversion between them.
  if (isa<FloatType>(value.getType()) &&
      value.getType().getIntOrFloatBitWidth() < 32)
    value = b.create<arith::ExtFOp>(b.getF32Type(), value);
  if (isa<FloatType>(value.getType()) && type.isInteger())
    value = b.create<arith::FPToSIOp>(b.getI32Type(), value);
  return convertScalarToDtype(b, b.getLoc(), value, type, isUnsigned);
}

ValueSet ValueSets::get(Number number) {
  auto found = known.find(number.value);
  ValueSet set = found != known.end() ? found->second : infer(number.value);
  known[number.value] = set;
  return number.isUnsigned && set.least < 0
             ? ValueSet::ofType(getElementTypeOrSelf(number.value), true)
             : set;
}

void ValueSets::assumeMagnitude(Value value, double magnitude) {
  ValueSet all = ValueSet::ofType(value.getType());
  known[value] = {-magnitude, magnitude, all.precision, all.quantum};
}

std::optional<ValueSet> ValueSets::getExactResult(Operation *op) {
  if (!isa_and_present<arith::AddFOp, arith::AddIOp, arith::MulFOp,
                       arith::MulIOp, arith::SubFOp, arith::SubIOp>(op))
    return std::nullopt;
  ValueSet x = get({op->getOperand(0)}), y = get({op->getOperand(1)});
  if (isa<arith::MulFOp, arith::MulIOp>(op))
    return multiply(x, y);
  if (isa<arith::SubFOp, arith::SubIOp>(op))
    y.least = -std::exchange(y.most, -y.least);
  return between(x.least + y.least, x.most + y.most,
                 std::min(x.quantum, y.quantum), x.isFinite && y.isFinite);
}

ValueSet ValueSets::infer(Value value) {
  Type type = getElementTypeOrSelf(value);
  ValueSet all = ValueSet::ofType(type);
  Operation *op = value.getDefiningOp();
  std::optional<ValueSet> set = getExactResult(op);
  APInt integer;
  APFloat real(0.0);
  if (std::optional<Number> source = getSource(op))
    set = get(*source);
  else if (matchPattern(value, m_ConstantFloat(&real)))
    set = ofNumber(real.convertToDouble());
  else if (matchPattern(value, m_ConstantInt(&integer)))
    set = ofNumber(integer.signedRoundToDouble());
  else if (isa_and_present<arith::AndIOp>(op))
    if (ValueSet mask = get({op->getOperand(1)}); mask.least >= 0)
      set = between(0, mask.most, 0);
  if (!set)
    return all;
  // A float that overflows becomes infinite, and so needs no more bits.
  if (isa<FloatType>(type) && set->getMagnitude() > all.most)
    set = {all.least, all.most, set->precision, set->quantum, false};
  if (set->fits(type))
    return *set;
  // Rounding keeps a multiple one.
  if (isa<FloatType>(type) && type.getIntOrFloatBitWidth() >= 16) {
    all.quantum = std::max(all.quantum, set->quantum);
    // Nor does it double a number.
    if (double bound = 2 * set->getMagnitude(); bound <= all.most)
      return {-bound, bound, all.precision, all.quantum, set->isFinite};
  }
  return all;
}

Number ValueSets::skipConversions(Number number) {
  Operation *op = number.value.getDefiningOp();
  std::optional<Number> source = getSource(op);
  if (!source || isa<tensor::SplatOp>(op) ||
      !get(*source).fits(getElementTypeOrSelf(number.value), number.isUnsigned))
    return number;
  return skipConversions(*source);
}

} // namespace tercet
