#include "backends/vulkan/codegen/floats/Functions.h"

#include <numbers>

using namespace mlir;

namespace tercet::vulkan::functions {
namespace {

constexpr long double kLn2 = std::numbers::ln2_v<long double>;

/// `2^whole * (1 + excess)`.
struct Power {
  /// For `e^rest`, with `|rest| <= ln(2) / 2`.
  Power(Real whole, Real rest)
      : whole(whole),
        excess((rest * rest)
                   .multiplyAdd(
                       sumSeries(rest, 6, 12,
                                 [](int n) { return 1 / getFactorial(n + 2); }),
                       rest)) {}

  /// `x` has been limited.
  static Power ofE(Real x, std::optional<Real> low = {}) {
    // Short enough for its products to be exact.
    long double head = x.isDouble() ? 0x1.62e42feep-1 : 0x1.62e4p-1;
    Real whole = roundEven(x * (1 / kLn2));
    Real most = whole.multiplyAdd(-head, x);
    return {whole, low ? most + whole.multiplyAdd(head - kLn2, *low)
                       : whole.multiplyAdd(head - kLn2, most)};
  }

  static Real roundEven(Real x) {
    double magic = std::ldexp(1.5, x.getFields().fraction);
    return x + magic - magic;
  }

  Real getPowerOfTwo(Bits exponent) const {
    FloatFields fields = whole.getFields();
    return whole.fromBits((exponent + fields.bias).resize(fields.width)
                          << fields.fraction);
  }

  /// For a normal result.
  Real getScale() const { return getPowerOfTwo(whole.toInteger(32)); }

  /// In two factors, each a normal number even where the result is not.
  Real finish(int scale) const {
    Bits exponent = whole.toInteger(32) + scale;
    Bits half = exponent.shiftRightSigned(1);
    return ieee::multiply((excess + 1) * getPowerOfTwo(half),
                          getPowerOfTwo(exponent - half));
  }

  Real whole, excess;
};

/// Past this power of two, a result is infinite or zero.
int getReach(Real x) { return x.getFields().bias + x.getFields().fraction + 4; }

/// Past this, `e^-x` is lost beside 1.
constexpr double kSaturated = 40;

/// For `|x| <= 2 * kSaturated`.
Real expm1OfLimited(Real x) {
  Power power = Power::ofE(x);
  Real scale = power.getScale();
  return scale.multiplyAdd(power.excess, scale - 1);
}

/// `(1 + 2x) * e^(x^2) * erfc(x)`, as a Chebyshev fit in `(x - 4) / (x + 4)`,
/// up to where the result vanishes.
Real fitErfc(Real x) {
  Real t = (x - 4) / (x + 4);
  if (!x.isDouble())
    return t.evaluate({0.0007428427849, 0.006598002504, -0.01629235708,
                       0.03638347371, -0.06650937819, 0.09386348787,
                       -0.1010014298, 0.06808839902, 0.01537759265,
                       -0.1396209362, 1.232995135});
  return t.evaluate({-1.82060986803086833e-9, -1.36709898633473824e-8,
                     -7.71541861441783013e-9, 1.15349437457541573e-7,
                     6.27072715719831088e-8,  -8.35161968869684708e-7,
                     3.01350499448753948e-7,  5.7178872846321852e-6,
                     -1.12247891351547007e-5, -2.4403169244974075e-5,
                     1.50622243948302992e-4,  -1.99255507556149521e-4,
                     -7.57773341413330045e-4, 0.00503196975589542611,
                     -0.0161977340591150071,  0.037167515562492866,
                     -0.0663303658115293841,  0.0937328349967941159,
                     -0.101039066036352132,   0.0680970542547373239,
                     0.0153796521026207413,   -0.139621116840562894,
                     1.23299511862555251});
}

} // namespace

Real expOfSum(Real high, Real::Operand low, int scale) {
  long double limit = getReach(high) * kLn2;
  // Masked attention scores vanish, and should not take the slow way to zero.
  Value vanishes = high < -limit;
  std::optional<Real> rest;
  if (low.value)
    rest = high.like(low).onlyIf(high.abs() < limit, 0);
  return Power::ofE(high.unless(vanishes, 0).atMost(limit), rest)
      .finish(scale)
      .unless(vanishes, 0);
}

Real exp(Real x) { return expOfSum(x, 0); }

Real exp2(Real x) {
  x = x.atLeast(-getReach(x)).atMost(getReach(x));
  Real whole = Power::roundEven(x);
  return Power(whole, (x - whole) * kLn2).finish(0);
}

Real expm1(Real x) {
  return unlessTiny(x, expm1OfLimited(x.atLeast(-kSaturated).atMost(kSaturated))
                           .unless(x > kSaturated, exp(x)));
}

Real sinh(Real x) {
  Real size = x.abs(), t = expm1OfLimited(size.atMost(kSaturated));
  return unlessTiny(x, ((t + t / (t + 1)) * 0.5)
                           .unless(size > kSaturated, expOfSum(size, 0, -1))
                           .withSignOf(x));
}

Real cosh(Real x) {
  Real half = expOfSum(x.abs(), 0, -1);
  return (half + x.like(0.25) / half).onlyIf(x.abs() < kSaturated, half);
}

Real tanh(Real x) {
  Real t = expm1OfLimited(x.abs().atMost(kSaturated) * 2);
  // The second form is the better one near 1, and reaches it.
  Value isSmall = t < 2;
  Real ratio = t.onlyIf(isSmall, 2) / (t + 2);
  return unlessTiny(x, ratio.onlyIf(isSmall, -ratio + 1).withSignOf(x));
}

Real erf(Real x) {
  Real size = x.abs().atMost(6.5), square = size * size;
  Real series = sumSeries(square, 11, 19, [](int n) {
    return 2 * std::numbers::inv_sqrtpi_v<long double> * alternate(n) /
           (getFactorial(n) * (2 * n + 1));
  });
  Power power = Power::ofE(-square);
  Real complement = fitErfc(size) / size.multiplyAdd(2, 1) *
                    (power.excess + 1) * power.getScale();
  return ieee::multiply(size, series)
      .onlyIf(size < 1, -complement + 1)
      .withSignOf(x);
}

Real erfc(Real x) {
  Real size = x.abs().atMost(x.isDouble() ? 28 : 11), head = getHead(size);
  Real ratio = ieee::divide(fitErfc(size), size.multiplyAdd(2, 1));
  // Scaled up, so that only the last product can be subnormal.
  constexpr int kScale = 8;
  Real low = (head - size) * (head + size), high = -(head * head);
  Real sum = high + low;
  Real result = ieee::multiply(expOfSum(sum, high - sum + low, kScale),
                               ratio * std::ldexp(1, -kScale));
  return result.unless(x < 0, -result + 2);
}

} // namespace tercet::vulkan::functions
