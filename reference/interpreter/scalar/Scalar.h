#ifndef TERCET_REFERENCE_INTERPRETER_SCALAR_SCALAR_H
#define TERCET_REFERENCE_INTERPRETER_SCALAR_SCALAR_H

#include "reference/interpreter/scalar/FloatFormat.h"

#include <cmath>

namespace tercet::reference {

using Int = __int128;
using UInt = unsigned __int128;

struct ScalarType {
  int width = 0;
  /// Null for an integer.
  const FloatFormat *format = nullptr;

  /// Integers are kept sign-extended.
  Int wrap(UInt bits) const {
    return static_cast<Int>(bits << (128 - width)) >> (128 - width);
  }
  UInt toUnsigned(Int value) const {
    return static_cast<UInt>(value) << (128 - width) >> (128 - width);
  }
};

/// What a device that keeps to docs/semantics.md may have for a scalar.
enum class State : uint8_t {
  /// Any value at all, as in `tensor.empty`.
  Unspecified,
  /// The very bits that the reference has.
  Exact,
  /// A value within the scalar's bounds.
  Bounded,
  /// Nothing: it needs a check that failed.
  Failed,
};

/// The integers from `low` to `high`. A long double holds any of 64 bits.
struct Span {
  long double low, high;
};

/// The reference's value, and those that a device may have in its place.
struct Scalar {
  Int integer = 0;
  double real = 0;
  /// A float is in [low, high], which is empty if it can only be NaN, and a
  /// zero has either sign unless it is exact. The ends need not be values of
  /// the type, since a product may reach a sum unrounded.
  ///
  /// An integer is `integer` plus something in [low, high], wrapping around.
  double low = 0, high = 0;
  bool mayBeNaN = false;
  State state = State::Exact;

  static Scalar ofInteger(Int value) { return {.integer = value}; }
  static Scalar ofBool(bool value) { return ofInteger(value ? -1 : 0); }
  /// A float whose bits are known, even if it is NaN.
  static Scalar ofReal(double value) {
    return std::isnan(value) ? Scalar{0, value, HUGE_VAL, -HUGE_VAL, true}
                             : Scalar{0, value, value, value};
  }
  static Scalar ofBits(ScalarType type, uint64_t bits) {
    return type.format ? ofReal(type.format->decode(bits))
                       : ofInteger(type.wrap(bits));
  }
  /// The result of an op that has only one, though any NaN is as good as
  /// another.
  static Scalar ofResult(double value);
  static Scalar within(double value, double low, double high, bool mayBeNaN);
  /// An integer that may differ from `value` by `low` to `high`.
  static Scalar near(Int value, long double low, long double high);

  uint64_t getBits(ScalarType type) const {
    return type.format ? type.format->encode(real)
                       : static_cast<uint64_t>(type.toUnsigned(integer));
  }
  bool isExact() const { return state == State::Exact; }
  bool mayBeNumber() const { return low <= high; }
  bool mayBeZero() const { return low <= 0 && high >= 0; }
  bool mayBeInfinite() const { return low == -HUGE_VAL || high == HUGE_VAL; }
  /// The farthest that a float may be from a finite `real`.
  double getRadius() const {
    return mayBeNaN ? HUGE_VAL : std::fmax(real - low, high - real);
  }

  /// An integer's value and bounds, read as signed or as unsigned.
  long double getNumber(ScalarType type, bool isSigned) const;
  Span getSpan(ScalarType type, bool isSigned) const;

  /// The same value with nothing known about it.
  Scalar loosen(State why = State::Bounded) const {
    return {integer, real, -HUGE_VAL, HUGE_VAL, true, why};
  }
  /// Also allows whatever `other` does.
  Scalar join(ScalarType type, const Scalar &other) const;
  /// A float as `arith.truncf` leaves it.
  Scalar round(const FloatFormat &format) const;
  /// A float as the last step of an arithmetic op leaves it.
  Scalar roundResult(const FloatFormat &format) const;

  /// Becomes failed or unspecified if an operand in that state went into it.
  void dependOn(State operand) {
    if (state != State::Failed &&
        (operand == State::Failed || operand == State::Unspecified))
      *this = loosen(operand);
  }
};

} // namespace tercet::reference

#endif // TERCET_REFERENCE_INTERPRETER_SCALAR_SCALAR_H
