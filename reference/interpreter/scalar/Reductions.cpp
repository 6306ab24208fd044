#include "reference/interpreter/scalar/Reductions.h"

#include <algorithm>
#include <bit>
#include <cfloat>

namespace tercet::reference {

/// The value of the lowest bit that is set, or infinity for zero.
static double getQuantum(double value) {
  if (value == 0)
    return HUGE_VAL;
  int exponent = 0;
  auto significand =
      static_cast<uint64_t>(std::frexp(std::abs(value), &exponent) * 0x1p53);
  return std::ldexp(1.0, exponent - 53 + std::countr_zero(significand));
}

double getCutError(Ball factor, int bits) {
  // The exponent keeps the range that it has in f32.
  double roundoff = std::ldexp(2, -bits), tiniest = roundoff * 0x1p-126;
  double size = std::abs(factor.value) + factor.radius;
  bool fits = factor.radius == 0 && getQuantum(factor.value) >= tiniest &&
              getQuantum(factor.value) > size * roundoff / 2;
  return fits ? 0 : std::max(size * roundoff, tiniest);
}

void Sum::allowCut(const Scalar &left, const Scalar &right, int bits) {
  auto addError = [&](const Scalar &cut, const Scalar &other) {
    if (!std::isfinite(cut.real) || std::isnan(other.real))
      return;
    double error = getCutError({cut.real, cut.getRadius()}, bits);
    if (error != 0)
      radius += error * std::max(std::abs(other.low), std::abs(other.high));
  };
  addError(left, right);
  addError(right, left);
}

void Sum::allowOtherRounding(const Scalar &share, const Scalar &other,
                             const FloatFormat &format) {
  // Each of the two roundings errs by half a spacing, and the exponential by
  // far less, but it may be flushed.
  constexpr double kSlack = 1.0625;
  double size = std::abs(share.real) + share.getRadius();
  if (std::isfinite(share.real) && std::isfinite(other.real))
    radius += std::max({format.getSpacing(1) * size, format.getSpacing(0),
                        double{FLT_MIN}}) *
              kSlack * (std::abs(other.real) + other.getRadius());
}

void Sum::allowFp8Sums() {
  // Each term, and the sum so far at each of four instructions, is cut to 13
  // bits below the leading bit of the largest among them.
  constexpr double kRoundoff = 0x1p-13, kMostTerms = 128, kInstructions = 4;
  if (radius != 0 || magnitude * kRoundoff >= quantum)
    radius += (std::min(count, kMostTerms) + kInstructions) * kRoundoff *
              (magnitude + radius);
}

bool Sum::mayBeExact() const {
  return radius == 0 && magnitude < quantum * 0x1p53;
}

void Sum::add(const Scalar &term) {
  fate.dependOn(term.state);
  if (!std::isfinite(term.real)) {
    infinite += term.real;
    isSurelyNaN |= !term.mayBeNumber();
    if (!term.isExact())
      radius = HUGE_VAL;
    return;
  }
  total += term.real;
  magnitude += std::abs(term.real);
  radius += term.getRadius();
  count += term.low != 0 || term.high != 0;
  if (mayBeExact())
    quantum = std::min(quantum, getQuantum(term.real));
}

void Sum::addProducts(std::span<const Ball> left, std::span<const Ball> right) {
  double values = total, magnitudes = magnitude, radii = radius;
  for (size_t i = 0; i < left.size(); ++i) {
    auto [a, p] = left[i];
    auto [b, q] = right[i];
    values += a * b;
    magnitudes += std::abs(a * b);
    radii += std::abs(a) * q + p * (std::abs(b) + q);
  }
  total = values;
  magnitude = magnitudes;
  radius = radii;
  count += static_cast<double>(left.size());
  for (size_t i = 0; i < left.size() && mayBeExact(); ++i)
    quantum = std::min(quantum,
                       getQuantum(left[i].value) * getQuantum(right[i].value));
}

double Sum::getError(const FloatFormat &format) const {
  // Every partial sum is then a value of the format.
  double tiniest = format.getSpacing(0);
  if (radius == 0 && quantum >= tiniest &&
      magnitude < std::ldexp(quantum, format.fractionBits + 1))
    return 0;

  // The sum that is made here rounds too.
  double roundoff = format.getRoundoff() + 0x1p-53;
  double growth = count * roundoff;
  // This holds for any count (Jeannerod and Rump, 2013).
  double error = growth * (magnitude + radius);
  // Each addition errs in proportion to its partial sum, which is at most the
  // sum of the terms of one sign, plus the error so far.
  if (growth < 1)
    error = std::min(error, growth / (1 - growth) *
                                ((magnitude + std::abs(total)) / 2 + radius));
  // A term is also rounded as a product, and when the scales of two operands
  // are multiplied and applied to its block. Any of those may underflow.
  constexpr int kProducts = 4;
  return error + kProducts * (roundoff * (magnitude + radius + error) +
                              count * tiniest);
}

Scalar Sum::finish(const FloatFormat &format) const {
  double value = total + infinite, slack = radius + getError(format);
  bool mayRise = !((magnitude + total) / 2 + slack <= format.largest);
  bool mayFall = !((magnitude - total) / 2 + slack <= format.largest);
  Scalar result = Scalar::ofResult(value);
  if (infinite == 0)
    result = mayRise || mayFall
                 ? result.loosen()
                 : Scalar::within(value, total - slack, total + slack, false);
  else if (!isSurelyNaN && (std::isnan(infinite) ? radius != 0
                            : infinite > 0       ? mayFall
                                                 : mayRise))
    result = result.loosen();
  result = result.round(format);
  result.dependOn(fate.state);
  return result;
}

void Product::add(const Scalar &factor) {
  fate.dependOn(factor.state);
  double size = std::abs(factor.real),
         radius = factor.isExact() ? 0 : factor.getRadius();
  total *= factor.real;
  reach *= size + radius;
  if (std::isfinite(size))
    most *= std::max(size + radius, 1.0);
  if (size + radius != 0)
    least *= std::clamp(size - radius, 0.0, 1.0);
  isExact &= factor.isExact();
  ++count;
}

Scalar Product::finish(const FloatFormat &format) const {
  auto value = static_cast<double>(total);
  long double growth = std::expm1(count * (format.getRoundoff() + 0x1p-53));
  long double slack = reach - std::abs(total) + reach * growth;
  // What an underflow loses is multiplied by the factors after it.
  bool mayUnderflow = least * (1 - growth) <
                      std::ldexp(format.getSpacing(0), format.fractionBits);
  if (mayUnderflow)
    slack += count * format.getSpacing(0) * most * (1 + growth);

  Scalar result = Scalar::ofResult(value);
  if (!(most * (1 + growth) <= format.largest) ||
      (!std::isfinite(slack) && (!isExact || mayUnderflow)))
    result = result.loosen();
  else if (std::isfinite(value))
    result = Scalar::within(value, static_cast<double>(total - slack),
                            static_cast<double>(total + slack), false);
  result = result.round(format);
  result.dependOn(fate.state);
  return result;
}

} // namespace tercet::reference
