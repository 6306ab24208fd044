#include "backends/vulkan/codegen/floats/Real.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::vulkan {

Real Real::like(Operand other) const {
  return {*b, other.value
                  ? other.value
                  : b->create<arith::ConstantOp>(b->getFloatAttr(
                        getType(), static_cast<double>(other.constant)))};
}

Real Real::fromInteger(Bits integer) const {
  return {*b, b->create<arith::SIToFPOp>(getType(), integer)};
}

Bits Real::toInteger(unsigned width) const {
  return {*b, b->create<arith::FPToSIOp>(b->getIntegerType(width), value)};
}

template <typename Op>
Real Real::apply(Operand other) const {
  return {*b, b->create<Op>(value, Value(like(other)))};
}

Real Real::operator+(Operand other) const {
  return apply<arith::AddFOp>(other);
}

Real Real::operator-(Operand other) const {
  return apply<arith::SubFOp>(other);
}

Real Real::operator*(Operand other) const {
  return apply<arith::MulFOp>(other);
}

// Vulkan promises no more of f64 than of f32, so its estimates are refined.

Real Real::operator/(Operand other) const {
  if (!isDouble())
    return apply<arith::DivFOp>(other);
  Real inverse = like(1).apply<arith::DivFOp>(other);
  inverse = inverse + inverse * (like(1) - inverse * other);
  Real quotient = *this * inverse;
  return quotient + (*this - quotient * other) * inverse;
}

Real Real::getReciprocalRoot() const {
  Real root(*b, b->create<math::RsqrtOp>(value));
  for (int step = 0; isDouble() && step < 2; ++step)
    root = root + root * (like(1) - *this * root * root) * 0.5;
  return root;
}

Real Real::multiplyAdd(Operand factor, Operand addend) const {
  return {*b, b->create<math::FmaOp>(value, Value(like(factor)),
                                     Value(like(addend)))};
}

Real Real::evaluate(ArrayRef<long double> polynomial) const {
  Real sum = like(polynomial.front());
  for (long double coefficient : polynomial.drop_front())
    sum = sum.multiplyAdd(*this, coefficient);
  return sum;
}

Value Real::operator<(Operand other) const {
  return b->create<arith::CmpFOp>(arith::CmpFPredicate::OLT, value,
                                  Value(like(other)));
}

Real Real::onlyIf(Value condition, Operand otherwise) const {
  return {*b, b->createOrFold<arith::SelectOp>(condition, value,
                                               Value(like(otherwise)))};
}

} // namespace tercet::vulkan
