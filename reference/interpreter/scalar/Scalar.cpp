#include "reference/interpreter/scalar/Scalar.h"

#include <algorithm>

namespace tercet::reference {

Scalar Scalar::ofResult(double value) {
  Scalar result = ofReal(value);
  if (std::isnan(value))
    result.state = State::Bounded;
  return result;
}

Scalar Scalar::within(double value, double low, double high, bool mayBeNaN) {
  bool isExact = low == value && high == value && value != 0 && !mayBeNaN;
  return {0,    value,    low,
          high, mayBeNaN, isExact ? State::Exact : State::Bounded};
}

Scalar Scalar::near(Int value, long double low, long double high) {
  Scalar result = ofInteger(value);
  if (low == 0 && high == 0)
    return result;
  // Past this, a double would round the distances.
  if (!(high - low < 0x1p52))
    return result.loosen();
  return {value,
          0,
          static_cast<double>(low),
          static_cast<double>(high),
          false,
          State::Bounded};
}

long double Scalar::getNumber(ScalarType type, bool isSigned) const {
  return isSigned ? static_cast<long double>(integer)
                  : static_cast<long double>(type.toUnsigned(integer));
}

Span Scalar::getSpan(ScalarType type, bool isSigned) const {
  long double value = getNumber(type, isSigned);
  long double count = std::ldexp(1.0L, type.width);
  long double least = isSigned ? -count / 2 : 0;
  if (std::abs(value) >= 0x1p64L)
    return {-HUGE_VALL, HUGE_VALL};
  if (value + low < least || value + high >= least + count)
    return {least, least + count - 1};
  return {value + low, value + high};
}

Scalar Scalar::join(ScalarType type, const Scalar &other) const {
  if (type.format)
    return within(real, std::min(low, other.low), std::max(high, other.high),
                  mayBeNaN || other.mayBeNaN);
  auto gap = static_cast<long double>(
      type.wrap(static_cast<UInt>(other.integer) - integer));
  return near(integer, std::min<long double>(low, gap + other.low),
              std::max<long double>(high, gap + other.high));
}

Scalar Scalar::round(const FloatFormat &format) const {
  double value = format.round(real);
  if (format.specials == FloatFormat::Specials::None && mayBeNaN)
    return std::isnan(value) ? Scalar().loosen(State::Unspecified)
                             : ofReal(value).loosen();
  if (isExact() || !mayBeNumber())
    return ofResult(value);
  // Rounding keeps the order of numbers, but an overflow may give NaN.
  double from = format.round(low), to = format.round(high);
  bool overflows = std::isnan(from) || std::isnan(to);
  if (std::isnan(from))
    from = low > 0 ? HUGE_VAL : -format.largest;
  if (std::isnan(to))
    to = high < 0 ? -HUGE_VAL : format.largest;
  if (from > to)
    return ofResult(value);
  // A number that rounds to zero keeps its sign.
  if (from == to && !mayBeZero() && !mayBeNaN && !overflows)
    return ofResult(value);
  return within(value, from, to, mayBeNaN || overflows);
}

Scalar Scalar::roundResult(const FloatFormat &format) const {
  static const FloatFormat &f32 = *FloatFormat::find("f32");
  return format.width < 32 ? round(f32).round(format) : round(format);
}

} // namespace tercet::reference
