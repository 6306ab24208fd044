#ifndef TERCET_REFERENCE_INTERPRETER_SCALAR_FLOATFORMAT_H
#define TERCET_REFERENCE_INTERPRETER_SCALAR_FLOATFORMAT_H

#include <cstdint>
#include <string_view>

namespace tercet::reference {

/// A floating-point type. A double holds every value of each.
struct FloatFormat {
  /// Which codes are not numbers.
  enum class Specials {
    /// The highest exponent holds the infinities and the NaNs.
    Ieee,
    /// All ones, with either sign, is NaN.
    NaNAtTop,
    /// The code of -0 is NaN.
    NaNAtMinusZero,
    None,
  };

  /// MLIR's.
  std::string_view name;
  int width;
  /// With none there is no sign and no zero either.
  int fractionBits;
  int bias;
  Specials specials;
  double largest;

  /// Null if there is none of that name.
  static const FloatFormat *find(std::string_view name);

  /// A NaN keeps its sign and payload, so that `encode` gives its code back.
  double decode(uint64_t code) const;
  /// `value` must be one of the format's.
  uint64_t encode(double value) const;

  /// What `arith.truncf` gives: see docs/semantics.md. NaN stays NaN, even if
  /// the format has none.
  double round(double value) const;
  /// What arithmetic gives, which for a narrow format computes in f32.
  double roundResult(double value) const;

  /// The distance between neighbouring values of that magnitude.
  double getSpacing(double value) const;
  /// The most that `roundResult` changes a normal number by, as a fraction.
  double getRoundoff() const;
};

} // namespace tercet::reference

#endif // TERCET_REFERENCE_INTERPRETER_SCALAR_FLOATFORMAT_H
