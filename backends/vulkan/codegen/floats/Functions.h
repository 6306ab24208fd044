// The functions of the `math` dialect, in f32 and f64, to the bounds of
// docs/semantics.md. Vulkan's own are far looser, and have no f64.

#ifndef TERCET_BACKENDS_VULKAN_CODEGEN_FLOATS_FUNCTIONS_H
#define TERCET_BACKENDS_VULKAN_CODEGEN_FLOATS_FUNCTIONS_H

#include "backends/vulkan/codegen/floats/Ieee.h"

#include <cmath>

namespace tercet::vulkan::functions {

Real exp(Real x);
Real exp2(Real x);
Real expm1(Real x);
Real sinh(Real x);
Real cosh(Real x);
Real tanh(Real x);
Real erf(Real x);
Real erfc(Real x);

Real log(Real x);
Real log2(Real x);
Real log10(Real x);
Real log1p(Real x);
Real asinh(Real x);
Real acosh(Real x);
Real atanh(Real x);
Real cbrt(Real x);
Real pow(Real x, Real y);

Real sin(Real x);
Real cos(Real x);
Real tan(Real x);
Real asin(Real x);
Real acos(Real x);
Real atan(Real x);
Real atan2(Real y, Real x);

// What they share.

/// `e^(high + low) * 2^scale`, for a small `low`.
Real expOfSum(Real high, Real::Operand low, int scale = 0);

/// Its leading half, whose product with another such is exact.
inline Real getHead(Real x) {
  return x.fromBits(x.getBits() & ~uint64_t{0}
                                      << (x.getFields().fraction / 2 + 1));
}

/// `y`, or `x` if that is so small that a function of slope 1 leaves it be.
inline Real unlessTiny(Real x, Real y) {
  return y.unless(x.abs() < 0x1p-60, x);
}

/// The sum of `term(n) * x^n`, over as many n as the type of `x` is given.
inline Real sumSeries(Real x, int singleTerms, int doubleTerms,
                      llvm::function_ref<long double(int n)> term) {
  llvm::SmallVector<long double> coefficients;
  for (int n = x.isDouble() ? doubleTerms : singleTerms; n-- > 0;)
    coefficients.push_back(term(n));
  return x.evaluate(coefficients);
}

inline long double getFactorial(int n) {
  return n < 2 ? 1 : n * getFactorial(n - 1);
}

inline long double alternate(int n) { return n % 2 == 0 ? 1 : -1; }

} // namespace tercet::vulkan::functions

#endif // TERCET_BACKENDS_VULKAN_CODEGEN_FLOATS_FUNCTIONS_H
