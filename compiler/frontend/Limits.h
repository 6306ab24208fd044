// Bounds on a model's structure, which docs/import.md documents. They keep
// recursion within the stack and expansion within memory.

#ifndef TERCET_COMPILER_FRONTEND_LIMITS_H
#define TERCET_COMPILER_FRONTEND_LIMITS_H

#include <cstdint>

namespace tercet {

/// Regions and calls in MLIR; subgraphs and functions in ONNX.
inline constexpr int kMaxNesting = 64;

/// Open brackets in MLIR text, and operators in one affine expression.
inline constexpr int kMaxSyntaxDepth = 256;

/// Ops or nodes once every call is inlined.
inline constexpr int64_t kMaxInlinedOps = 1'000'000;

} // namespace tercet

#endif // TERCET_COMPILER_FRONTEND_LIMITS_H
