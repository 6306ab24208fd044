#include "reference/interpreter/scalar/FloatFormat.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>

namespace tercet::reference {

using enum FloatFormat::Specials;

static constexpr FloatFormat kFormats[] = {
    {"f64", 64, 52, 1023, Ieee, DBL_MAX},
    {"f32", 32, 23, 127, Ieee, FLT_MAX},
    {"f16", 16, 10, 15, Ieee, 65504},
    {"bf16", 16, 7, 127, Ieee, 0x1.fep127},
    {"f8E5M2", 8, 2, 15, Ieee, 57344},
    {"f8E4M3FN", 8, 3, 7, NaNAtTop, 448},
    {"f8E5M2FNUZ", 8, 2, 16, NaNAtMinusZero, 57344},
    {"f8E4M3FNUZ", 8, 3, 8, NaNAtMinusZero, 240},
    {"f8E8M0FNU", 8, 0, 127, NaNAtTop, 0x1p127},
    {"f6E3M2FN", 6, 2, 3, None, 28},
    {"f6E2M3FN", 6, 3, 1, None, 7.5},
    {"f4E2M1FN", 4, 1, 1, None, 6}};

static constexpr int kDoubleFractionBits = 52;

static uint64_t getOnes(int count) { return (uint64_t{1} << count) - 1; }

const FloatFormat *FloatFormat::find(std::string_view name) {
  const auto *found = std::ranges::find(kFormats, name, &FloatFormat::name);
  return found == std::end(kFormats) ? nullptr : found;
}

double FloatFormat::decode(uint64_t code) const {
  if (width == 64)
    return std::bit_cast<double>(code);
  if (float value = std::bit_cast<float>(static_cast<uint32_t>(code));
      width == 32 && !std::isnan(value))
    return value;
  if (fractionBits == 0)
    return code == getOnes(width)
               ? NAN
               : std::ldexp(1.0, static_cast<int>(code) - bias);

  double sign = (code >> (width - 1) & 1) != 0 ? -1 : 1;
  uint64_t rest = code & getOnes(width - 1);
  uint64_t fraction = rest & getOnes(fractionBits);
  uint64_t exponent = rest >> fractionBits;
  if (specials == Ieee && exponent == getOnes(width - 1 - fractionBits))
    return std::bit_cast<double>(std::bit_cast<uint64_t>(sign * HUGE_VAL) |
                                 fraction
                                     << (kDoubleFractionBits - fractionBits));
  if ((specials == NaNAtTop && rest == getOnes(width - 1)) ||
      (specials == NaNAtMinusZero && rest == 0 && sign < 0))
    return std::copysign(NAN, sign);
  uint64_t significand =
      exponent == 0 ? fraction : fraction + (uint64_t{1} << fractionBits);
  return sign *
         std::ldexp(significand, std::max(static_cast<int>(exponent), 1) -
                                     bias - fractionBits);
}

uint64_t FloatFormat::encode(double value) const {
  if (width == 64)
    return std::bit_cast<uint64_t>(value);
  if (width == 32 && !std::isnan(value))
    return std::bit_cast<uint32_t>(static_cast<float>(value));
  if (fractionBits == 0)
    return std::isnan(value) ? getOnes(width) : std::ilogb(value) + bias;

  uint64_t signBit = uint64_t{1} << (width - 1);
  uint64_t sign = std::signbit(value) ? signBit : 0;
  if (!std::isfinite(value)) {
    if (specials != Ieee)
      return specials == NaNAtMinusZero ? signBit : sign | (signBit - 1);
    uint64_t payload =
        std::bit_cast<uint64_t>(value) >> (kDoubleFractionBits - fractionBits) &
        getOnes(fractionBits);
    return sign | (getOnes(width - 1) - getOnes(fractionBits)) | payload;
  }
  // The leading one of a normal number adds 1 to the exponent's field.
  uint64_t exponent = std::max(std::ilogb(value), 1 - bias) + bias - 1;
  return sign | ((exponent << fractionBits) +
                 static_cast<uint64_t>(std::abs(value) / getSpacing(value)));
}

double FloatFormat::round(double value) const {
  if (std::isnan(value))
    return std::copysign(NAN, value);
  if (width >= 32)
    return width == 32 ? static_cast<float>(value) : value;
  if (fractionBits == 0) {
    if (value < 0 || value >= 1.5 * largest)
      return NAN;
    double below = std::ldexp(1.0, std::max(std::ilogb(value), -bias));
    return value >= 1.5 * below ? 2 * below : below;
  }
  double spacing = getSpacing(value);
  double rounded = std::nearbyint(value / spacing) * spacing;
  if (std::abs(rounded) > largest)
    return std::copysign(specials == Ieee   ? HUGE_VAL
                         : specials == None ? largest
                                            : NAN,
                         value);
  return rounded == 0 && specials == NaNAtMinusZero ? 0 : rounded;
}

double FloatFormat::roundResult(double value) const {
  return round(width < 32 ? static_cast<float>(value) : value);
}

double FloatFormat::getSpacing(double value) const {
  int least = fractionBits == 0 ? -bias : 1 - bias;
  return std::ldexp(1.0, std::clamp(std::ilogb(value), least, DBL_MAX_EXP - 1) -
                             fractionBits);
}

double FloatFormat::getRoundoff() const {
  return std::ldexp(0.5, -fractionBits) + (width < 32 ? 0x1p-24 : 0);
}

} // namespace tercet::reference
