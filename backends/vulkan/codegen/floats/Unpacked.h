#ifndef TERCET_BACKENDS_VULKAN_CODEGEN_FLOATS_UNPACKED_H
#define TERCET_BACKENDS_VULKAN_CODEGEN_FLOATS_UNPACKED_H

#include "backends/vulkan/codegen/floats/Real.h"

namespace tercet::vulkan {

/// The magnitude `significand * 2^exponent`. The exponent is a signed `i32`.
struct Unpacked {
  /// Of an f32 or an f64. Unless it is zero, the significand's top bit is where
  /// that of a normal number is.
  static Unpacked of(Real x);

  /// The bits of the nearest `type`, in an integer of 32 bits or more. An
  /// inexact significand is odd, and has at least two bits more than the type
  /// keeps.
  Bits round(Builder &b, mlir::Type type) const;

  Bits significand;
  Bits exponent;
};

/// As an `i32`.
Bits countLeadingZeros(Builder &b, Bits x);

/// Shifts by any `i32` that is not negative, and makes an inexact result odd.
Bits shiftRightToOdd(Builder &b, Bits x, Bits amount);

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_CODEGEN_FLOATS_UNPACKED_H
