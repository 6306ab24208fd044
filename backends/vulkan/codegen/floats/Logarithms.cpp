#include "backends/vulkan/codegen/floats/Functions.h"
#include "backends/vulkan/codegen/floats/Unpacked.h"

#include <numbers>

using namespace mlir;

namespace tercet::vulkan::functions {
namespace {

constexpr long double kLn2 = std::numbers::ln2_v<long double>;

/// The size of a number as `2^exponent * (1 + excess)`, with the excess between
/// `sqrt(1/2) - 1` and `sqrt(2) - 1`.
struct Split {
  static Split of(Real x) {
    FloatFields fields = x.getFields();
    Unpacked parts = Unpacked::of(x);
    Real mantissa = x.fromBits(parts.significand + fields.getPowerOfTwo(-1));
    Real exponent = x.fromInteger(parts.exponent + fields.fraction);
    Value isHigh = mantissa > std::numbers::sqrt2;
    return {exponent.unless(isHigh, exponent + 1),
            mantissa.unless(isHigh, mantissa * 0.5) - 1};
  }

  /// `log(1 + excess)` is `2 * atanh(s)`, and `2s` is `excess - s * excess`.
  Real getLogOfMantissa() const {
    Real s = excess / (excess + 2), z = s * s;
    Real series = sumSeries(z, 5, 11, [](int n) { return 2.0L / (2 * n + 3); });
    return excess - s * (excess - z * series);
  }

  Real exponent, excess;
};

/// With a base such that these are the logarithms of 2 and of e.
Real logToBase(Real x, long double ofTwo, long double ofE) {
  Split split = Split::of(x);
  return split.exponent.multiplyAdd(ofTwo, split.getLogOfMantissa() * ofE)
      .onlyIf(x.isFinite(), x)
      .unless(x.isNegative(), NAN)
      .unless(x.isZero(), -INFINITY);
}

/// Past this, 1 is lost beside the square.
constexpr double kLarge = 0x1p28;

/// `log(1 + near)`, or `log(2x)` for a large `x`.
Real logOfArea(Real x, Real near) {
  Value isLarge = x > kLarge;
  return log1p(x.onlyIf(isLarge, near)) - x.like(-kLn2).onlyIf(isLarge, 0) -
         (x.like(1) / x.atMost(0x1p100)).onlyIf(isLarge, 0);
}

/// An unevaluated sum, with about twice the precision of its parts.
struct Pair {
  static Pair of(Real x) { return {x, x.like(0)}; }
  static Pair like(Real model, long double constant) {
    long double high = model.isDouble() ? static_cast<double>(constant)
                                        : static_cast<float>(constant);
    return {model.like(high), model.like(constant - high)};
  }
  static Pair normalize(Real high, Real low) {
    Real sum = high + low;
    return {sum, high - sum + low};
  }

  Pair operator+(const Pair &other) const {
    Real sum = high + other.high, share = sum - high;
    return normalize(sum, (high - (sum - share)) + (other.high - share) + low +
                              other.low);
  }
  Pair operator*(const Pair &other) const {
    Real p = getHead(high), q = getHead(other.high),
         product = high * other.high;
    Real r = high - p, s = other.high - q;
    return normalize(product, p * q - product + p * s + r * q + r * s +
                                  (high * other.low + low * other.high));
  }

  Real high, low;
};

/// Of the size of `x`.
Pair logPrecisely(Real x) {
  Split split = Split::of(x);
  Pair divisor = Pair::normalize(x.like(2), split.excess);
  Real estimate = split.excess / divisor.high;
  Pair rest = Pair::of(split.excess) + Pair::of(-estimate) * divisor;
  Pair s = Pair::normalize(estimate, rest.high / divisor.high), z = s * s;
  Real tail = z.high * sumSeries(z.high, 6, 12,
                                 [](int n) { return 2.0L / (2 * n + 5); });
  return Pair::of(split.exponent) * Pair::like(x, kLn2) +
         (Pair{s.high * 2, s.low * 2} +
          s * z * (Pair::like(x, 2.0L / 3) + Pair::of(tail)));
}

} // namespace

Real log(Real x) { return logToBase(x, kLn2, 1); }
Real log2(Real x) { return logToBase(x, 1, 1 / kLn2); }

Real log10(Real x) {
  constexpr long double kOfE = std::numbers::log10e_v<long double>;
  return logToBase(x, kLn2 * kOfE, kOfE);
}

Real log1p(Real x) {
  Builder &b = x.getBuilder();
  Real sum = x + 1;
  Real lost = ((x - (sum - 1)) / sum).onlyIf(both(b, sum > 0, sum < 0x1p60), 0);
  return unlessTiny(x, log(sum) + lost);
}

Real asinh(Real x) {
  Real size = x.abs(), square = size * size;
  return unlessTiny(
      x, logOfArea(size, size + square / (ieee::squareRoot(square + 1) + 1))
             .withSignOf(x));
}

Real acosh(Real x) {
  Real t = x - 1;
  return logOfArea(x, t + ieee::squareRoot(t * (t + 2))).unless(x < 1, NAN);
}

Real atanh(Real x) {
  Real size = x.abs();
  return unlessTiny(x, (log1p(ieee::divide(size * 2, -size + 1)) * 0.5)
                           .withSignOf(x)
                           .unless(size > 1, NAN));
}

Real cbrt(Real x) {
  Builder &b = x.getBuilder();
  FloatFields fields = x.getFields();
  Unpacked parts = Unpacked::of(x);
  // Three times the bias keeps the exponent positive, and biases its third.
  Bits exponent = parts.exponent + (fields.fraction + 3 * fields.bias);
  Bits third(b, b.create<arith::DivUIOp>(exponent, exponent.getConstant(3)));
  auto toField = [&](Bits field) {
    return field.resize(fields.width) << fields.fraction;
  };
  Real cube = x.fromBits(parts.significand + fields.getPowerOfTwo(-1) +
                         toField(exponent - third * 3));
  Real root = cube.multiplyAdd(0.14, 0.97);
  for (int step = 0; step < (x.isDouble() ? 5 : 4); ++step)
    root = root - (root - cube / (root * root)) * (1.0L / 3);
  return (root * x.fromBits(toField(third)))
      .withSignOf(x)
      .onlyIf(both(b, x.isFinite(), negate(b, x.isZero())), x);
}

Real pow(Real x, Real y) {
  Builder &b = x.getBuilder();
  // Beyond this, any base but 1 gives zero or infinity.
  double limit = std::ldexp(1, x.getFields().fraction + 13);
  Pair exponent = logPrecisely(x) * Pair::of(y.atLeast(-limit).atMost(limit));
  Value grows =
      b.create<arith::XOrIOp>(x.isInfinite(), negate(b, y.isNegative()));
  Real size = expOfSum(exponent.high, exponent.low)
                  .unless(either(b, x.isZero(), x.isInfinite()),
                          x.like(0).onlyIf(grows, INFINITY));

  auto isWhole = [](Real number) {
    return ieee::roundToWhole(number, ieee::Rounding::Even)
        .getBits()
        .equals(number.getBits());
  };
  Value isOdd = both(b, isWhole(y), negate(b, isWhole(y * 0.5)));
  Value isUndefined = both(b, both(b, x.isNegative(), negate(b, isWhole(y))),
                           both(b, x.isFinite(), negate(b, x.isZero())));
  return size.withSignOf(x.onlyIf(isOdd, 0))
      .unless(either(b, isUndefined, either(b, x.isNaN(), y.isNaN())), NAN)
      .unless(either(b, y.isZero(), x.getBits().equals(x.like(1).getBits())),
              1);
}

} // namespace tercet::vulkan::functions
