#ifndef TERCET_REFERENCE_INTERPRETER_SCALAR_REDUCTIONS_H
#define TERCET_REFERENCE_INTERPRETER_SCALAR_REDUCTIONS_H

#include "reference/interpreter/scalar/Scalar.h"

#include <span>

namespace tercet::reference {

/// A finite float, and how far from it a device's may be.
struct Ball {
  double value;
  double radius;
};

/// How far cutting an f32 factor down to so many significant bits may move it.
double getCutError(Ball factor, int bits);

/// Floats that a device may add in any order. The value is rounded once.
class Sum {
public:
  /// Allows for a product that has been added having its factors cut so.
  void allowCut(const Scalar &left, const Scalar &right, int bits);
  /// Allows for `share`, which has been rounded to `format`, having been
  /// rounded instead as a larger multiple of itself.
  void allowOtherRounding(const Scalar &share, const Scalar &other,
                          const FloatFormat &format);
  /// Allows for tensor cores that keep 14 bits of sums of up to 128 terms. All
  /// terms must have been added.
  void allowFp8Sums();
  void add(const Scalar &term);
  /// Adds each `left[i] * right[i]`.
  void addProducts(std::span<const Ball> left, std::span<const Ball> right);
  Scalar finish(const FloatFormat &format) const;

private:
  double getError(const FloatFormat &format) const;
  bool mayBeExact() const;

  /// Of the finite terms: their sum, and those of their magnitudes and radii.
  double total = -0.0, magnitude = 0, radius = 0;
  /// How many of them may be other than zero.
  double count = 0;
  /// A power of two that divides each.
  double quantum = HUGE_VAL;
  /// The sum of the other terms.
  double infinite = -0.0;
  bool isSurelyNaN = false;
  /// Failed or unspecified, if a term is.
  Scalar fate;
};

/// Floats that a device may multiply in any order.
class Product {
public:
  void add(const Scalar &factor);
  Scalar finish(const FloatFormat &format) const;

private:
  long double total = 1;
  /// The largest that the product's magnitude may be, but for rounding.
  long double reach = 1;
  /// Of the magnitudes above 1 and below it: the extremes of a partial product.
  long double most = 1, least = 1;
  double count = 0;
  bool isExact = true;
  Scalar fate;
};

} // namespace tercet::reference

#endif // TERCET_REFERENCE_INTERPRETER_SCALAR_REDUCTIONS_H
