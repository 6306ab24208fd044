// ONNX's conversions to the types of 8 bits or fewer, which differ from arith's
// at the ends of the range.

#ifndef TERCET_COMPILER_FRONTEND_BUILDER_ROUNDING_H
#define TERCET_COMPILER_FRONTEND_BUILDER_ROUNDING_H

#include "compiler/frontend/builder/Scalar.h"

namespace tercet::frontend {

/// The attributes of Cast.
struct Rounding {
  /// Only for E8M0. Other floats round to nearest, with ties to even.
  enum class Mode : uint8_t { Up, Down, Nearest };

  Scalar convert(const Scalar &x, mlir::Type type) const;

  bool saturate = true;
  Mode mode = Mode::Up;
};

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_ROUNDING_H
