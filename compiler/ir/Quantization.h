// What a back end may exploit in the way that a factor is computed.

#ifndef TERCET_COMPILER_IR_QUANTIZATION_H
#define TERCET_COMPILER_IR_QUANTIZATION_H

#include "compiler/ir/Generics.h"
#include "compiler/ir/Index.h"

namespace tercet {

/// Values of the contraction's body: the factor is `unscaled * scale`, and the
/// scale does not depend on the element. It is null if there is none.
struct Scaled {
  mlir::Value unscaled;
  mlir::Value scale;
};
Scaled splitScale(const Contraction::Factor &factor);

// A kernel may scale late: it sums products of unscaled elements, and then
// scales their sum. That misses an element which its scale makes infinite, and
// so would give a number where the program gives NaN. Within these limits,
// neither an element nor such a sum overflows. A larger scale is extreme, and
// must be applied to each element.

inline constexpr double kLargestUnscaled = 0x1p32, kLargestLateScale = 0x1p64;

/// On the op that scales a factor: both operands are within those limits.
inline constexpr llvm::StringLiteral kModerateAttr = "moderate";

/// Whether the factor has a scale, and unscaled values within their limit.
bool canScaleLate(const Contraction::Factor &factor);
/// Whether a kernel that scales late has to look at the scales.
bool mayHaveExtremeScale(const Contraction::Factor &factor);
/// An `i1` for each lane of `scales`.
mlir::Value isExtremeScale(Builder &b, mlir::Value scales);

/// On the op that extends a factor's int8 elements: all are within
/// `kLargestNarrow` of zero. Two products with bytes then add up within 16
/// bits.
inline constexpr llvm::StringLiteral kNarrowAttr = "narrow";
inline constexpr int64_t kLargestNarrow = 64;
bool hasNarrowElements(const Contraction::Factor &factor);
/// Likewise, where they are all signed integers of 6 bits.
inline constexpr llvm::StringLiteral kSixBitAttr = "six_bits";
bool hasSixBitElements(const Contraction::Factor &factor);
/// Likewise a hint that four products with bytes nearly always do, as they do
/// for most trained weights.
inline constexpr llvm::StringLiteral kMostlySmallAttr = "mostly_small";
bool hasMostlySmallElements(const Contraction::Factor &factor);

/// The factor is exactly `(element - zeroPoint) * scale`, for an integer
/// element of 8 bits or fewer. Either of the two may be null.
struct QuantizedIntegers {
  bool isSigned = false;
  /// A signed integer, or an f32 that holds one, of size 256 at most.
  mlir::Value zeroPoint;
  mlir::Value scale;
};
std::optional<QuantizedIntegers>
matchQuantizedIntegers(const Contraction::Factor &factor);

} // namespace tercet

#endif // TERCET_COMPILER_IR_QUANTIZATION_H
