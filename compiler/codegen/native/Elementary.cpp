// `log`, `sin` and `cos` are the most used, and are fitted in f32. The others
// are written as their formulas in f64, on an exponential and a logarithm of
// about 37 bits, where neither rounding nor overflow needs a thought.

#include "compiler/codegen/native/Elementary.h"

#include "compiler/codegen/Bits.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

#include <numbers>

using namespace mlir;
namespace numbers = std::numbers;

namespace tercet {
namespace {

/// An f32 or an f64 in each lane. The other operand may be a number.
class Real {
public:
  Real(Builder &builder, Value value) : b(&builder), value(value) {}
  operator Value() const { return value; }

  static Real like(Real other) { return other; }
  Real like(double number) const {
    auto element = FloatAttr::get(getElementTypeOrSelf(value), number);
    return {*b, createScalarOrSplatConstant(*b, b->getLoc(), value.getType(),
                                            element.getValue())};
  }

  template <typename Op>
  Real apply(auto... others) const {
    return {*b, b->create<Op>(value, Value(like(others))...)};
  }
  Real operator+(auto other) const { return apply<arith::AddFOp>(other); }
  Real operator-(auto other) const { return apply<arith::SubFOp>(other); }
  Real operator*(auto other) const { return apply<arith::MulFOp>(other); }
  Real operator/(auto other) const { return apply<arith::DivFOp>(other); }
  Real abs() const { return apply<math::AbsFOp>(); }
  Real sqrt() const { return apply<math::SqrtOp>(); }
  Real withSignOf(Real other) const { return apply<math::CopySignOp>(other); }

  /// These are false for NaN.
  Value operator<(auto other) const {
    return compare(arith::CmpFPredicate::OLT, like(other));
  }
  Value operator>(auto other) const {
    return compare(arith::CmpFPredicate::OGT, like(other));
  }
  Value equals(auto other) const {
    return compare(arith::CmpFPredicate::OEQ, like(other));
  }
  Value hasSignBit() const { return getBits().isBelowSigned(0); }

  /// `condition ? other : *this`.
  Real unless(Value condition, auto other) const {
    return {*b, b->create<arith::SelectOp>(condition, like(other), value)};
  }
  /// These keep a NaN.
  Real atMost(double limit) const { return unless(*this > limit, limit); }
  Real atLeast(double limit) const { return unless(*this < limit, limit); }

  Real widen() const {
    return {*b, b->create<arith::ExtFOp>(
                    withElement(value.getType(), b->getF64Type()), value)};
  }
  Real narrow() const {
    return {*b, b->create<arith::TruncFOp>(
                    withElement(value.getType(), b->getF32Type()), value)};
  }
  Bits getBits() const { return {*b, value}; }
  /// The float of this type with that encoding.
  Real fromBits(Bits bits) const {
    return {*b, bits.as(getElementTypeOrSelf(value))};
  }

  /// Coefficients come highest first.
  Real evaluate(ArrayRef<double> coefficients) const {
    Real sum = like(coefficients.front());
    for (double coefficient : coefficients.drop_front())
      sum = sum * *this + coefficient;
    return sum;
  }

  Builder *b;

private:
  Value compare(arith::CmpFPredicate predicate, Real other) const {
    return b->create<arith::CmpFOp>(predicate, value, other);
  }

  Value value;
};

/// Adding it to an f64 rounds that to an integer, and leaves it in the low
/// bits.
constexpr double kRounder = 0x1.8p52;

/// `y`, which is right for any positive and finite `x`, as the logarithm of
/// `x`.
Real completeLog(Real x, Real y) {
  return x.unless(x < HUGE_VAL, y)
      .unless(x < 0, NAN)
      .unless(x.equals(0), -HUGE_VAL);
}

/// x = 2^n * (1 + f), with 1 + f between the roots of 1/2 and 2.
Real logOfSingle(Real x) {
  constexpr uint32_t kLeast =
      std::bit_cast<uint32_t>(numbers::sqrt2_v<float> / 2);
  constexpr int kFractionBits = 23;
  Value isSubnormal = x < 0x1p-126;
  Bits bits = x.unless(isSubnormal, x * 0x1p23).getBits() - kLeast;
  Real n(*x.b, x.b->create<arith::SIToFPOp>(
                   Value(x).getType(), bits.shiftRightSigned(kFractionBits)));
  n = n - x.like(0).unless(isSubnormal, kFractionBits);
  Real f = x.fromBits((bits & ((1 << kFractionBits) - 1)) + kLeast) - 1;
  Real tail = f.evaluate({-0.076344930234, 0.12761575644, -0.13160183063,
                          0.14201758234, -0.16623357298, 0.20001226865,
                          -0.25000821036, 0.33333331708, -0.5});
  // ln(2) in two parts, the first short enough for its product to be exact.
  return completeLog(x, n * 0x1.62e4p-1 +
                            (f + (f * f * tail + n * 0x1.7f7d1cp-20)));
}

/// The sine of `x` plus so many quarter turns.
Real sinOfSingle(Real x, int quarters) {
  // pi / 2 in two parts, of which the first times up to 2^20 is exact.
  constexpr double kHead = 0x1.921fb544p0, kTail = 0x1.0b4611a626331p-34,
                   kLargest = 0x1p20;
  Real shifted = x.widen() * (2 / numbers::pi) + kRounder,
       n = shifted - kRounder;
  Real r = (x.widen() - n * kHead - n * kTail).narrow(), z = r * r;
  Bits quadrant = shifted.getBits().resize(32) + quarters;
  Real sine =
      (r +
       r * z * z.evaluate({-0.00019516977454, 0.008332175846, -0.16666654909}))
          .withSignOf(r);
  Real cosine =
      z.evaluate({2.4438090846e-05, -0.0013887364484, 0.041666646807, -0.5, 1});
  Real y = cosine.unless((quadrant & 1).equals(0), sine);
  y = y.fromBits(y.getBits() ^ Value((quadrant & 2) << 30));

  // The C library reduces the rare large angle.
  Builder &b = *x.b;
  Value isLarge = x.abs() > kLargest, isAnyLarge = isLarge;
  if (isa<VectorType>(isLarge.getType()))
    isAnyLarge =
        b.create<vector::ReductionOp>(vector::CombiningKind::OR, isLarge);
  auto callLibrary = [&] {
    Real wide = x.widen();
    wide =
        quarters == 0 ? wide.apply<math::SinOp>() : wide.apply<math::CosOp>();
    return Values{y.unless(isLarge, wide.narrow())};
  };
  return {b, branch(b, isAnyLarge, Value(x).getType(), callLibrary,
                    [&] { return Values{y}; })[0]};
}

// From here on, all is in f64, and within the range of f32 and its squares.

Real exp2(Real x) {
  constexpr int kFractionBits = 52, kTerms = 10;
  x = x.atLeast(-300).atMost(300);
  Real shifted = x + kRounder;
  SmallVector<double> series = {1};
  for (int n = 1; n < kTerms; ++n)
    series.insert(series.begin(), series.front() * numbers::ln2 / n);
  return (x - (shifted - kRounder)).evaluate(series) *
         x.fromBits((shifted.getBits() + 1023) << kFractionBits);
}

Real exp(Real x) { return exp2(x * numbers::log2e); }

/// With m = (1 + s) / (1 - s), log(m) = 2 atanh(s).
Real log2(Real x) {
  constexpr uint64_t kLeast = std::bit_cast<uint64_t>(numbers::sqrt2 / 2);
  constexpr uint64_t kOne = std::bit_cast<uint64_t>(1.0);
  constexpr int kFractionBits = 52;
  Bits bits = x.getBits() + (kOne - kLeast);
  Real n = x.fromBits(bits >> kFractionBits | std::bit_cast<uint64_t>(0x1p52)) -
           (0x1p52 + 1023);
  Real m = x.fromBits((bits & ((uint64_t{1} << kFractionBits) - 1)) + kLeast);
  Real s = (m - 1) / (m + 1);
  Real series =
      (s * s).evaluate({1. / 13, 1. / 11, 1. / 9, 1. / 7, 1. / 5, 1. / 3, 1});
  return completeLog(x, s * (2 * numbers::log2e) * series + n);
}

Real log(Real x) { return log2(x) * numbers::ln2; }

Real expm1(Real x) {
  return (exp(x) - 1)
      .unless(x.abs() < 0x1p-10, x * x.evaluate({1. / 6, 0.5, 1}));
}

/// `y`, or `x` where an odd function of slope 1 differs too little from that.
Real completeOdd(Real x, Real y) {
  return y.withSignOf(x).unless(x.abs() < 0x1p-14, x);
}

Real atan2(Real y, Real x) {
  constexpr double kHuge = 0x1p900, kTiny = 0x1p-900;
  Real rise = y.abs().atMost(kHuge), run = x.abs().atMost(kHuge).atLeast(kTiny);
  Value isSteep = rise > run;
  Real least = rise.unless(isSteep, run), most = run.unless(isSteep, rise);
  // Past an eighth of pi, the angle is measured from the diagonal.
  Value isDiagonal = least > most * (numbers::sqrt2 - 1);
  Real t = least.unless(isDiagonal, least - most) /
           most.unless(isDiagonal, least + most);
  Real angle =
      t * (t * t).evaluate({-1. / 19, 1. / 17, -1. / 15, 1. / 13, -1. / 11,
                            1. / 9, -1. / 7, 1. / 5, -1. / 3, 1});
  angle = angle + x.like(0).unless(isDiagonal, numbers::pi / 4);
  angle = angle.unless(isSteep, x.like(numbers::pi / 2) - angle);
  return angle.unless(x.hasSignBit(), x.like(numbers::pi) - angle)
      .withSignOf(y);
}

Real pow(Real x, Real y) {
  Builder &b = *x.b;
  auto isWhole = [](Real z) {
    // No f32 this large has a fraction, or is odd.
    Real size = z.abs().atMost(0x1p30);
    return (size + kRounder - kRounder).equals(size);
  };
  Real power = exp2(y * log2(x.abs()));
  power = power.unless(either(b, y.equals(0), x.equals(1)), 1);
  power = power.unless(both(b, x.equals(-1), isWhole(y)), 1);
  Real signedPower = power.withSignOf(x).unless(isWhole(y * 0.5), power);
  Value hasNoRoot = both(b, x<0, x> - HUGE_VAL);
  return power.unless(hasNoRoot, NAN).unless(isWhole(y), signedPower);
}

/// erfc(x) = exp(-x^2) * t * P(t), for t = 3 / (3 + x).
Real erfc(Real x) {
  Real size = x.abs().atMost(10.2), t = x.like(3) / (size + 3);
  Real tail =
      exp2(size * size * -numbers::log2e) * t *
      t.evaluate({0.05552365729, -0.29108760043, 0.53321013229, -0.43778450668,
                  0.40065621145, -0.00037074198458, 0.19160291403,
                  0.17154116458, 0.18867232068, 0.18803644667});
  return tail.unless(x < 0, x.like(2) - tail);
}

/// Null if `op` is none of these.
Value expandInDouble(Operation *op, Real single) {
  Builder &b = *single.b;
  auto with = [&](function_ref<Real(Real)> formula) -> Value {
    return formula(single.widen()).narrow();
  };
  auto getSecond = [&] { return Real(b, op->getOperand(1)).widen(); };
  auto getLeg = [](Real x) { return (x.like(1) - x * x).sqrt(); };
  if (isa<math::Exp2Op>(op))
    return with(exp2);
  if (isa<math::ExpM1Op>(op))
    return with(expm1);
  if (isa<math::Log2Op>(op))
    return with(log2);
  if (isa<math::ErfcOp>(op))
    return with(erfc);
  if (isa<math::Log10Op>(op))
    return with(
        [](Real x) { return log2(x) * (numbers::ln2 / numbers::ln10); });
  if (isa<math::Log1pOp>(op))
    return with([](Real x) { return log(x + 1).unless(x.abs() < 0x1p-25, x); });
  if (isa<math::CbrtOp>(op))
    return with(
        [](Real x) { return exp2(log2(x.abs()) * (1. / 3)).withSignOf(x); });
  if (isa<math::SinhOp>(op))
    return with([](Real x) {
      Real rise = expm1(x.abs());
      return ((rise + rise / (rise + 1)) * 0.5).withSignOf(x);
    });
  if (isa<math::CoshOp>(op))
    return with([](Real x) {
      Real power = exp(x);
      return (power + x.like(1) / power) * 0.5;
    });
  if (isa<math::AsinhOp>(op))
    return with([](Real x) {
      return completeOdd(x, log(x.abs() + (x * x + 1).sqrt()));
    });
  if (isa<math::AcoshOp>(op))
    return with(
        [](Real x) { return log(x + (x * x - 1).sqrt()).unless(x < 1, NAN); });
  if (isa<math::AtanhOp>(op))
    return with([](Real x) {
      return completeOdd(x, log((x.abs() + 1) / (x.like(1) - x.abs())) * 0.5);
    });
  if (isa<math::AsinOp>(op))
    return with([&](Real x) { return atan2(x, getLeg(x)); });
  if (isa<math::AcosOp>(op))
    return with([&](Real x) { return atan2(getLeg(x), x); });
  if (isa<math::AtanOp>(op))
    return with([](Real x) { return atan2(x, x.like(1)); });
  if (isa<math::Atan2Op>(op))
    return with([&](Real y) { return atan2(y, getSecond()); });
  if (isa<math::PowFOp>(op))
    return with([&](Real x) { return pow(x, getSecond()); });
  return {};
}

} // namespace

Value expandElementary(Operation *op) {
  if (!isa<math::MathDialect>(op->getDialect()) ||
      !getElementTypeOrSelf(op->getResult(0)).isF32())
    return {};
  Builder b(op->getLoc(), op);
  Real x(b, op->getOperand(0));
  APFloat exponent(0.0F);
  if (isa<math::PowFOp>(op) &&
      matchPattern(op->getOperand(1), m_ConstantFloat(&exponent)) &&
      exponent.isExactlyValue(2))
    return x * x;
  if (isa<math::LogOp>(op))
    return logOfSingle(x);
  if (isa<math::SinOp, math::CosOp>(op))
    return sinOfSingle(x, isa<math::CosOp>(op));
  if (isa<math::TanOp>(op))
    return sinOfSingle(x, 0) / sinOfSingle(x, 1);
  return expandInDouble(op, x);
}

} // namespace tercet
