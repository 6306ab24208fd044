#include "backends/hopper/sim/instructions/Floats.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tercet::sim {

static uint64_t ones(int count) { return (uint64_t{1} << count) - 1; }

/// The encoding, with no sign or padding, that follows the largest number.
static uint64_t getOverflow(const Format &format) {
  return ones(format.exponentBits) << format.fractionBits |
         (format.hasInfinity ? 0 : ones(format.fractionBits));
}

double Format::decode(uint64_t bits) const {
  if (this == &kF64)
    return std::bit_cast<double>(bits);
  if (this == &kF32)
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  uint64_t size = (bits & (getSignBit() - 1)) >> paddingBits;
  // With the same fields in an f64, only the bias is off.
  double value =
      size < getOverflow(*this)
          ? std::bit_cast<double>(size << (kF64.fractionBits - fractionBits)) *
                std::bit_cast<double>(
                    static_cast<uint64_t>(2 * kF64.getBias() - getBias())
                    << kF64.fractionBits)
      : hasInfinity && size == getOverflow(*this) ? HUGE_VAL
                                                  : std::nan("");
  return bits & getSignBit() ? -value : value;
}

uint64_t Format::encode(double value, Rounding rounding, bool saturates) const {
  auto bits = std::bit_cast<uint64_t>(value);
  if (this == &kF64)
    return bits;
  if (std::isnan(value))
    return (getSignBit() - 1) & ~ones(paddingBits);
  if (this == &kF32 && rounding == Rounding::Even && !saturates)
    return std::bit_cast<uint32_t>(static_cast<float>(value));
  auto field = static_cast<int>(bits >> kF64.fractionBits & 0x7FF);
  return encode(std::signbit(value),
                (bits & ones(kF64.fractionBits)) | uint64_t{field != 0}
                                                       << kF64.fractionBits,
                std::max(field, 1) - kF64.getBias() - kF64.fractionBits,
                std::isinf(value) ? Rounding::Even : rounding, saturates);
}

uint64_t Format::encode(bool isNegative, uint64_t magnitude, int exponent,
                        Rounding rounding, bool saturates) const {
  uint64_t sign = isNegative ? getSignBit() : 0;
  if (magnitude == 0)
    return sign;
  bool isToNearest = rounding == Rounding::Even || rounding == Rounding::Away;
  bool isOutward = rounding == (isNegative ? Rounding::Down : Rounding::Up);

  int top = std::max(exponent + std::bit_width(magnitude) - 1, 1 - getBias());
  // In units of the last place, with 64 more bits after the point.
  int shift = 64 + exponent - (top - fractionBits);
  unsigned __int128 scaled =
      shift >= 0 ? static_cast<unsigned __int128>(magnitude) << shift : 1;
  auto units = static_cast<uint64_t>(scaled >> 64);
  auto rest = static_cast<uint64_t>(scaled);
  constexpr uint64_t kHalf = uint64_t{1} << 63;
  units += !isToNearest    ? isOutward && rest != 0
           : rest != kHalf ? rest > kHalf
                           : rounding == Rounding::Away || units % 2;

  // The leading 1 of a normal number adds one to the exponent's field.
  uint64_t size =
      (static_cast<uint64_t>(top + getBias() - 1) << fractionBits) + units;
  if (size >= getOverflow(*this))
    size = getOverflow(*this) - (saturates || !(isToNearest || isOutward));
  return sign | size << paddingBits;
}

uint64_t Format::flush(uint64_t bits) const {
  uint64_t size = bits & (getSignBit() - 1);
  return size >> (fractionBits + paddingBits) == 0 ? bits & getSignBit() : bits;
}

double fuseForRounding(double a, double b, double c) {
  double product = a * b, sum = product + c;
  double fromC = sum - product;
  double error = (product - (sum - fromC)) + (c - fromC);
  // An odd last bit records that something was lost.
  bool isEven = std::bit_cast<uint64_t>(sum) % 2 == 0;
  return std::isfinite(sum) && error != 0 && isEven
             ? std::nextafter(sum, error * HUGE_VAL)
             : sum;
}

} // namespace tercet::sim
