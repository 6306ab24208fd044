// PTX's float formats, and rounding into them.

#ifndef TERCET_BACKENDS_HOPPER_SIM_INSTRUCTIONS_FLOATS_H
#define TERCET_BACKENDS_HOPPER_SIM_INSTRUCTIONS_FLOATS_H

#include <cstdint>

namespace tercet::sim {

enum class Rounding : uint8_t { Even, Zero, Down, Up, Away };

struct Format {
  /// Exact for every format.
  double decode(uint64_t bits) const;
  /// A result that is too large is the largest finite one if `saturates`.
  uint64_t encode(double value, Rounding rounding = Rounding::Even,
                  bool saturates = false) const;
  /// Rounds `magnitude` times 2 to the `exponent`.
  uint64_t encode(bool isNegative, uint64_t magnitude, int exponent,
                  Rounding rounding, bool saturates) const;
  /// A subnormal becomes a zero of its sign.
  uint64_t flush(uint64_t bits) const;

  int getBias() const { return (1 << (exponentBits - 1)) - 1; }
  uint64_t getSignBit() const {
    return uint64_t{1} << (exponentBits + fractionBits + paddingBits);
  }

  int exponentBits;
  int fractionBits;
  /// Below the fraction, and ignored.
  int paddingBits = 0;
  /// Without one, only the greatest fraction of the greatest exponent is NaN.
  bool hasInfinity = true;
};

inline constexpr Format kF64{11, 52}, kF32{8, 23}, kTf32{8, 10, 13};
inline constexpr Format kF16{5, 10}, kBf16{8, 7};
inline constexpr Format kE5M2{5, 2}, kE4M3{4, 3, 0, false};

/// What `.sat` does: NaN becomes 0.
inline double clampToUnit(double value) {
  return value > 0 ? (value < 1 ? value : 1) : 0;
}

/// `a * b + c`, such that rounding it to a narrower format rounds only once.
/// The product must be exact.
double fuseForRounding(double a, double b, double c);

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_INSTRUCTIONS_FLOATS_H
