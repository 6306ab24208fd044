// The ops that IEEE 754 defines exactly. Each is worked out in double, which
// has bits enough that rounding a second time changes nothing.

#include "reference/interpreter/scalar/Operations.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <utility>

namespace tercet::reference {
namespace {

/// For an op whose extremes are at those of its operands. It is not rounded.
template <typename F>
Scalar atCorners(const Scalar &a, const Scalar &b, bool addsNaN, F f) {
  Scalar result = Scalar::ofResult(f(a.real, b.real));
  if ((a.isExact() && b.isExact()) || !a.mayBeNumber() || !b.mayBeNumber())
    return result;
  double low = HUGE_VAL, high = -HUGE_VAL;
  for (double p : {a.low, a.high})
    for (double q : {b.low, b.high}) {
      double corner = f(p, q);
      if (std::isnan(corner))
        return result.loosen();
      low = std::min(low, corner);
      high = std::max(high, corner);
    }
  return Scalar::within(result.real, low, high,
                        addsNaN || a.mayBeNaN || b.mayBeNaN);
}

/// Sets the last bit of an inexact sum, so that it rounds to a narrower format
/// as the exact one would, even if an operand is an unrounded product.
double addToOdd(double a, double b) {
  double sum = a + b, share = sum - a;
  double lost = (a - (sum - share)) + (b - share);
  if (!std::isfinite(lost) || lost == 0 ||
      std::bit_cast<uint64_t>(sum) % 2 != 0)
    return sum;
  return std::nextafter(sum, lost * HUGE_VAL);
}

Scalar addTo(const FloatFormat &format, const Scalar &a, const Scalar &b) {
  return (format.width == 64 ? atCorners(a, b, false, std::plus())
                             : atCorners(a, b, false, addToOdd))
      .roundResult(format);
}

Scalar negate(Scalar a) {
  a.real = -a.real;
  a.low = -std::exchange(a.high, -a.low);
  return a;
}

/// Holds the exact product: for f64, by reaching one value further each way.
Scalar multiplyUnrounded(const Operands &x) {
  const Scalar &a = x.a, &b = x.b;
  bool addsNaN = (a.mayBeZero() && b.mayBeInfinite()) ||
                 (b.mayBeZero() && a.mayBeInfinite());
  Scalar product = atCorners(a, b, addsNaN, std::multiplies());
  if (x.type.width < 64 || !product.mayBeNumber() ||
      (a.isExact() && b.isExact() &&
       !(std::abs(std::fma(a.real, b.real, -product.real)) > 0)))
    return product;
  return Scalar::within(product.real, std::nextafter(product.low, -HUGE_VAL),
                        std::nextafter(product.high, HUGE_VAL),
                        product.mayBeNaN);
}

/// An addition that follows may be fused with it, and see it unrounded.
Scalar multiply(const Operands &x) {
  Scalar exact = multiplyUnrounded(x);
  Scalar rounded = exact.roundResult(*x.type.format);
  return exact.isExact() && exact.real == rounded.real
             ? rounded
             : rounded.join(x.type, exact);
}

Scalar multiplyAdd(const Operands &x) {
  if (x.type.width < 64)
    return addTo(*x.type.format, multiplyUnrounded(x), x.c);
  Scalar result = Scalar::ofResult(std::fma(x.a.real, x.b.real, x.c.real));
  if (x.a.isExact() && x.b.isExact() && x.c.isExact())
    return result;
  return result.join(x.type, addTo(*x.type.format, multiplyUnrounded(x), x.c));
}

Scalar divide(const Operands &x) {
  Scalar quotient =
      atCorners(x.a, x.b, x.a.mayBeZero() && x.b.mayBeZero(), std::divides());
  if (x.b.mayBeZero() && x.a.mayBeNumber() &&
      !(x.b.isExact() && (x.a.isExact() || !x.a.mayBeZero())))
    quotient = quotient.loosen();
  return quotient.roundResult(*x.type.format);
}

/// Rises with the dividend, until that passes a multiple of the divisor.
Scalar remainder(const Operands &x) {
  Scalar result = atCorners(x.a, x.b, false,
                            [](double a, double b) { return std::fmod(a, b); });
  if (!x.b.isExact() ||
      (!x.a.isExact() &&
       !(x.a.high - x.a.low < std::abs(x.b.real) &&
         std::fmod(x.a.low, x.b.real) <= std::fmod(x.a.high, x.b.real))))
    result = result.loosen();
  return result.roundResult(*x.type.format);
}

/// NaN wins, and -0 is less than 0.
template <bool IsMax>
double pick(double a, double b) {
  if (std::isnan(a) || std::isnan(b))
    return NAN;
  return (a == b ? std::signbit(a) : a < b) == IsMax ? b : a;
}

template <bool IsMax>
Scalar extremum(const Operands &x) {
  // An operand that always wins stays exact, if it is, even at zero.
  for (auto [winner, loser] : {std::pair(&x.a, &x.b), std::pair(&x.b, &x.a)})
    if (!winner->mayBeNaN && !loser->mayBeNaN &&
        (IsMax ? winner->low > loser->high : winner->high < loser->low))
      return *winner;
  return atCorners(x.a, x.b, false, pick<IsMax>);
}

/// NaN loses, and zeros are equal.
template <bool IsMax>
Scalar numericExtremum(const Operands &x) {
  double value = std::isnan(x.a.real)   ? x.b.real
                 : std::isnan(x.b.real) ? x.a.real
                                        : pick<IsMax>(x.a.real, x.b.real);
  Scalar result =
      Scalar::within(value, HUGE_VAL, -HUGE_VAL, x.a.mayBeNaN && x.b.mayBeNaN);
  auto allow = [&](Scalar other) {
    other.mayBeNaN = false;
    result = result.join(x.type, other);
  };
  allow(extremum<IsMax>(x));
  if (x.a.mayBeNaN)
    allow(x.b);
  if (x.b.mayBeNaN)
    allow(x.a);
  return result;
}

Scalar magnitude(const Scalar &a) {
  if (a.isExact() || !a.mayBeNumber())
    return Scalar::ofResult(std::abs(a.real));
  return Scalar::within(std::abs(a.real), std::max({0.0, a.low, -a.high}),
                        std::max(a.high, -a.low), a.mayBeNaN);
}

Scalar copySign(const Operands &x) {
  Scalar result =
      std::signbit(x.b.real) ? negate(magnitude(x.a)) : magnitude(x.a);
  if (!x.b.isExact() && (x.b.mayBeZero() || x.b.mayBeNaN))
    result = result.join(x.type, negate(result));
  return result.roundResult(*x.type.format);
}

/// For an op that never falls. It sees its operand rounded.
template <double F(double)>
Scalar stepping(const Operands &x) {
  Scalar a = x.a.round(*x.type.format);
  return atCorners(a, a, false, [](double p, double) { return F(p); })
      .roundResult(*x.type.format);
}

Scalar squareRoot(const Operands &x) {
  Scalar a = x.a;
  if (a.low < 0 && a.high >= 0)
    a = Scalar::within(a.real, 0, a.high, true);
  else if (a.high < 0)
    return Scalar::ofResult(NAN).roundResult(*x.type.format);
  return stepping<std::sqrt>({x.type, x.type, a, a, a});
}

} // namespace

void addFloatArithmetic(ScalarFunctions &table) {
  table.insert({
      {"arith.addf",
       [](const Operands &x) { return addTo(*x.type.format, x.a, x.b); }},
      {"arith.subf",
       [](const Operands &x) {
         return addTo(*x.type.format, x.a, negate(x.b));
       }},
      {"arith.negf",
       [](const Operands &x) {
         Scalar negated = negate(x.a), rounded = negated.round(*x.type.format);
         return x.a.isExact() ? rounded : rounded.join(x.type, negated);
       }},
      {"math.absf", [](const Operands &x) { return magnitude(x.a); }},
      {"arith.mulf", multiply},
      {"math.fma", multiplyAdd},
      {"arith.divf", divide},
      {"arith.remf", remainder},
      {"arith.maximumf", extremum<true>},
      {"arith.minimumf", extremum<false>},
      {"arith.maxnumf", numericExtremum<true>},
      {"arith.minnumf", numericExtremum<false>},
      {"math.copysign", copySign},
      {"math.sqrt", squareRoot},
      {"math.ceil", stepping<std::ceil>},
      {"math.floor", stepping<std::floor>},
      {"math.round", stepping<std::round>},
      {"math.roundeven", stepping<std::nearbyint>},
      {"math.trunc", stepping<std::trunc>},
  });
}

} // namespace tercet::reference
