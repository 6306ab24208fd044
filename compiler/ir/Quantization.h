// What a back end may exploit in the way that a factor is computed.

#ifndef TERCET_COMPILER_IR_QUANTIZATION_H
#define TERCET_COMPILER_IR_QUANTIZATION_H

#include "compiler/ir/Generics.h"

namespace tercet {

/// Values of the contraction's body: the factor is `unscaled * scale`, and the
/// scale does not depend on the element. It is null if there is none.
struct Scaled {
  mlir::Value unscaled;
  mlir::Value scale;
};
Scaled splitScale(const Contraction::Factor &factor);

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
