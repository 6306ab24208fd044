// Arithmetic on f32 and f64 as IEEE 754 defines it. Vulkan lets a device flush
// subnormal numbers, leave a multiply-add unfused, and err in the rest.

#ifndef TERCET_BACKENDS_VULKAN_CODEGEN_FLOATS_IEEE_H
#define TERCET_BACKENDS_VULKAN_CODEGEN_FLOATS_IEEE_H

#include "backends/vulkan/codegen/floats/Real.h"

namespace tercet::vulkan::ieee {

/// Attributes of a module whose device keeps subnormal numbers.
constexpr llvm::StringLiteral kPreservesF32 = "tercet.preserves_f32",
                              kPreservesF64 = "tercet.preserves_f64";

/// These two are the device's own, but for a rare branch if it may flush.
Real add(Real x, Real y);
Real multiply(Real x, Real y);

Real divide(Real x, Real y);
Real squareRoot(Real x);
Real multiplyAdd(Real x, Real y, Real z);
Real remainder(Real x, Real y);

mlir::Value compare(mlir::arith::CmpFPredicate predicate, Real x, Real y);
/// NaN wins, and -0 is less than 0.
Real getExtremum(Real x, Real y, bool isMaximum);

enum class Rounding : uint8_t { Even, Away, Truncate, Down, Up };
Real roundToWhole(Real x, Rounding rounding);

/// Between f16, bf16, f32 and f64.
Real convert(Real x, mlir::Type type);
Real fromInteger(Builder &b, mlir::Value integer, bool isSigned,
                 mlir::Type type);
/// For an integer type of more than 64 bits.
mlir::Value toWideInteger(Real x, unsigned width);

} // namespace tercet::vulkan::ieee

#endif // TERCET_BACKENDS_VULKAN_CODEGEN_FLOATS_IEEE_H
