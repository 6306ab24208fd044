#include "reference/interpreter/scalar/Operations.h"

#include <algorithm>

namespace tercet::reference {
namespace {

template <bool IsSigned>
Scalar resize(const Operands &x) {
  Int value = x.resultType.wrap(IsSigned ? x.a.integer
                                         : x.type.toUnsigned(x.a.integer));
  if (x.a.isExact())
    return Scalar::ofInteger(value);
  if (x.resultType.width <= x.type.width)
    return Scalar::near(value, x.a.low, x.a.high);
  Span span = x.a.getSpan(x.type, IsSigned);
  long double number = x.a.getNumber(x.type, IsSigned);
  return Scalar::near(value, span.low - number, span.high - number);
}

/// Keeps the leading `digits` bits, and sets the last if any that go were set.
/// That rounds to fewer bits as the whole number would.
double shortenToOdd(UInt magnitude, int digits) {
  int shift = 0;
  for (; magnitude >> digits != 0; ++shift)
    magnitude = magnitude >> 1 | (magnitude & 1);
  auto kept = static_cast<double>(static_cast<int64_t>(magnitude));
  return shift == 0 ? kept : std::ldexp(kept, shift);
}

template <bool IsSigned>
Scalar toFloat(const Operands &x) {
  const FloatFormat &format = *x.resultType.format;
  bool isNegative = IsSigned && x.a.integer < 0;
  UInt magnitude = isNegative ? -static_cast<UInt>(x.a.integer)
                              : x.type.toUnsigned(x.a.integer);
  double value = (isNegative ? -1 : 1) * (format.width == 64
                                              ? static_cast<double>(magnitude)
                                              : shortenToOdd(magnitude, 53));
  Scalar wide = Scalar::ofReal(value);
  if (!x.a.isExact()) {
    Span span = x.a.getSpan(x.type, IsSigned);
    auto outward = [](long double end, double direction) {
      auto rounded = static_cast<double>(end);
      return rounded == end ? rounded : std::nextafter(rounded, direction);
    };
    wide = Scalar::within(value, outward(span.low, -HUGE_VAL),
                          outward(span.high, HUGE_VAL), false);
  }
  // A narrow float may be reached directly or through f32.
  Scalar direct = wide.round(format);
  if (format.width >= 32)
    return direct;
  Scalar indirect = wide.roundResult(format);
  return direct.isExact() && direct.real == indirect.real
             ? direct
             : direct.join(x.resultType, indirect);
}

template <bool IsSigned>
Scalar toInteger(const Operands &x) {
  double limit = std::ldexp(1.0, x.resultType.width - (IsSigned ? 1 : 0));
  auto fits = [&](double whole) {
    return whole >= (IsSigned ? -limit : 0) && whole < limit;
  };
  Scalar a = x.a.round(*x.type.format);
  double whole = std::trunc(a.real), low = std::trunc(a.low),
         high = std::trunc(a.high);
  if (!fits(whole))
    return Scalar().loosen(State::Unspecified);
  Int value = x.resultType.wrap(IsSigned ? static_cast<Int>(whole)
                                         : static_cast<UInt>(whole));
  if (a.mayBeNaN || !fits(low) || !fits(high))
    return Scalar::ofInteger(value).loosen();
  return Scalar::near(value, low - whole, high - whole);
}

Scalar narrow(const Operands &x) {
  return x.a.round(*x.type.format).round(*x.resultType.format);
}

/// A scale may be factored out of a sum, and its products are then never
/// rounded.
Scalar narrowProduct(const Operands &x) {
  Scalar rounded = narrow(x);
  return x.a.isExact() && x.a.real == rounded.real
             ? rounded
             : rounded.join(x.resultType, x.a);
}

Scalar widen(const Operands &x) {
  const FloatFormat &format = *x.resultType.format;
  // Some casts to more bits still round, such as from E8M0 to f16.
  Scalar rounded = x.a.round(format);
  return x.a.isExact() ? rounded : rounded.join(x.resultType, x.a);
}

Scalar reinterpret(const Operands &x) {
  if (!x.type.format && !x.resultType.format)
    return x.a;
  Scalar a = x.type.format && !x.a.isExact() ? x.a.round(*x.type.format) : x.a;
  Scalar result = Scalar::ofBits(x.resultType, a.getBits(x.type));
  if (a.isExact())
    return result;
  // The sign of a zero sum, or the payload of a NaN.
  if (x.type.format && a.low >= a.high)
    return result.loosen(State::Unspecified);
  // Codes of one sign are in the order of their magnitudes.
  if (!x.type.format || x.resultType.format || a.mayBeNaN || a.mayBeZero())
    return result.loosen();
  auto getGap = [&](double end) {
    return static_cast<long double>(x.type.format->encode(end)) -
           a.getBits(x.type);
  };
  return Scalar::near(result.integer, std::min(getGap(a.low), getGap(a.high)),
                      std::max(getGap(a.low), getGap(a.high)));
}

} // namespace

void addCasts(ScalarFunctions &table) {
  table.insert({
      {"arith.extsi", resize<true>},
      {"arith.extui", resize<false>},
      {"arith.trunci", resize<true>},
      {"arith.index_cast", resize<true>},
      {"arith.index_castui", resize<false>},
      {"arith.sitofp", toFloat<true>},
      {"arith.uitofp", toFloat<false>},
      {"arith.fptosi", toInteger<true>},
      {"arith.fptoui", toInteger<false>},
      {"arith.extf", widen},
      {"arith.truncf", narrow},
      {"arith.truncf product", narrowProduct},
      {"arith.bitcast", reinterpret},
  });
}

} // namespace tercet::reference
