// The functions that devices approximate. Each is worked out in long double.

#include "reference/interpreter/scalar/Operations.h"

#include <algorithm>
#include <initializer_list>

namespace tercet::reference {
namespace {

using Real = long double;

/// What docs/semantics.md allows a function other than f32's `exp`.
constexpr int kUlps = 8;

/// The function's own value, and the least and greatest on its operands'
/// bounds.
struct Extent {
  Real value;
  Real low = HUGE_VALL, high = -HUGE_VALL;
  bool mayBeNaN = false;

  void include(Real other) {
    mayBeNaN |= std::isnan(other);
    low = std::fmin(low, other);
    high = std::fmax(high, other);
  }
  void includeAll() {
    for (Real other : {-HUGE_VALL, HUGE_VALL, Real(NAN)})
      include(other);
  }
};

Scalar approximate(const Operands &x, Extent extent, double ulps = kUlps) {
  static const FloatFormat &f32 = *FloatFormat::find("f32");
  const FloatFormat &working = x.type.width < 32 ? f32 : *x.type.format;
  extent.include(extent.value);
  auto move = [&](Real end, double direction) {
    return static_cast<double>(
        std::isinf(end)
            ? end
            : end + direction * ulps *
                        working.getSpacing(static_cast<double>(end)));
  };
  return Scalar::within(static_cast<double>(extent.value), move(extent.low, -1),
                        move(extent.high, 1), extent.mayBeNaN)
      .roundResult(*x.type.format);
}

/// For a function that turns, or whose domain ends, only at `turns`.
Extent sweep(Real f(Real), const Scalar &a, std::initializer_list<Real> turns) {
  Extent extent{.value = f(a.real), .mayBeNaN = a.mayBeNaN};
  if (a.isExact() || !a.mayBeNumber())
    return extent;
  extent.include(f(a.low));
  extent.include(f(a.high));
  for (Real turn : turns)
    if (a.low <= turn && turn <= a.high) {
      extent.include(f(turn));
      if (turn == 0)
        extent.include(f(-turn));
    }
  return extent;
}

template <Real F(Real), int... Turns>
Scalar piecewise(const Operands &x) {
  return approximate(x, sweep(F, x.a, {Turns...}));
}

Scalar exponential(const Operands &x) {
  return approximate(x, sweep(std::exp, x.a, {}),
                     x.type.width < 64 ? 2 : kUlps);
}

template <Real F(Real)>
Scalar saturating(const Operands &x) {
  Scalar y = piecewise<F>(x);
  return y.mayBeNumber() ? Scalar::within(y.real, std::max(y.low, -1.0),
                                          std::min(y.high, 1.0), y.mayBeNaN)
                         : y;
}

/// For sine and cosine, whose slope is at most 1.
template <Real F(Real)>
Scalar waving(const Operands &x) {
  Extent extent{.value = F(x.a.real), .mayBeNaN = x.a.mayBeNaN};
  if (!x.a.isExact() && x.a.mayBeNumber()) {
    Real radius = x.a.getRadius();
    extent.include(std::fmax(extent.value - radius, -1));
    extent.include(std::fmin(extent.value + radius, 1));
    extent.mayBeNaN |= x.a.mayBeInfinite();
  }
  return approximate(x, extent);
}

Scalar tangent(const Operands &x) {
  Extent extent = sweep(std::tan, x.a, {});
  if (x.a.high - x.a.low > 3 ||
      std::tan(Real(x.a.low)) > std::tan(Real(x.a.high)))
    extent.includeAll();
  return approximate(x, extent);
}

Extent sweepCorners(Real f(Real, Real), const Scalar &a, const Scalar &b) {
  Extent extent{f(a.real, b.real)};
  if (a.isExact() && b.isExact())
    return extent;
  // Some of these functions make a number of NaN.
  if (a.mayBeNaN || b.mayBeNaN)
    extent.includeAll();
  for (Real p : {a.low, a.high})
    for (Real q : {b.low, b.high})
      extent.include(f(p, q));
  return extent;
}

Extent sweepPower(const Scalar &base, const Scalar &exponent) {
  Extent extent = sweepCorners(std::pow, base, exponent);
  if (!exponent.isExact() && base.low <= 0)
    extent.includeAll();
  if (!base.isExact())
    for (Real turn : {-0.0L, 0.0L, Real(std::min(base.high, -1.0))})
      if (base.low <= turn && turn <= base.high)
        extent.include(std::pow(turn, Real(exponent.real)));
  return extent;
}

/// Devices multiply repeatedly, and take the reciprocal for a negative
/// exponent.
Scalar integerPower(const Operands &x) {
  auto exponent = static_cast<double>(x.b.integer);
  Extent extent = sweepPower(x.a, Scalar::ofReal(exponent));
  if (!x.b.isExact())
    extent.includeAll();
  Real largest = x.type.width == 64 ? 0x1p1021L : 0x1p125L;
  if (exponent < 0 && std::abs(extent.value) < 1 / largest)
    extent.include(0);
  if (exponent < 0 && std::abs(extent.value) > largest)
    extent.include(extent.value * HUGE_VALL);
  return approximate(x, extent, kUlps + std::abs(exponent));
}

Scalar angle(const Operands &x) {
  Extent extent = sweepCorners(std::atan2, x.a, x.b);
  // It jumps at the origin and across the negative axis.
  if (x.a.mayBeZero() &&
      (x.a.isExact() ? !x.b.isExact() && x.b.mayBeZero() : x.b.low <= 0))
    extent.includeAll();
  return approximate(x, extent);
}

Real reciprocalRoot(Real x) { return 1 / std::sqrt(x); }

} // namespace

void addMathFunctions(ScalarFunctions &table) {
  table.insert({
      {"math.acos", piecewise<std::acos, -1, 1>},
      {"math.acosh", piecewise<std::acosh, 1>},
      {"math.asin", piecewise<std::asin, -1, 1>},
      {"math.asinh", piecewise<std::asinh>},
      {"math.atan", piecewise<std::atan>},
      {"math.atan2", angle},
      {"math.atanh", piecewise<std::atanh, -1, 1>},
      {"math.cbrt", piecewise<std::cbrt>},
      {"math.cos", waving<std::cos>},
      {"math.cosh", piecewise<std::cosh, 0>},
      {"math.erf", saturating<std::erf>},
      {"math.erfc", piecewise<std::erfc>},
      {"math.exp", exponential},
      {"math.exp2", piecewise<std::exp2>},
      {"math.expm1", piecewise<std::expm1>},
      {"math.fpowi", integerPower},
      {"math.log", piecewise<std::log, 0>},
      {"math.log10", piecewise<std::log10, 0>},
      {"math.log1p", piecewise<std::log1p, -1>},
      {"math.log2", piecewise<std::log2, 0>},
      {"math.powf",
       [](const Operands &x) { return approximate(x, sweepPower(x.a, x.b)); }},
      {"math.rsqrt", piecewise<reciprocalRoot, 0>},
      {"math.sin", waving<std::sin>},
      {"math.sinh", piecewise<std::sinh>},
      {"math.tan", tangent},
      {"math.tanh", saturating<std::tanh>},
  });
}

} // namespace tercet::reference
