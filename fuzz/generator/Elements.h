// The values of inputs and constants.

#ifndef TERCET_FUZZ_GENERATOR_ELEMENTS_H
#define TERCET_FUZZ_GENERATOR_ELEMENTS_H

#include "mlir/IR/BuiltinTypes.h"

#include <random>

namespace tercet::fuzz {

using Random = std::mt19937_64;

enum class Mode : uint8_t {
  /// Small whole numbers, whose sums are exact in any order.
  Exact,
  /// Every bit is in use.
  Realistic,
  /// Likewise, among zeros, extremes, infinities and NaN.
  Special,
};

/// Every type that a tensor may hold, the plainest first.
llvm::SmallVector<mlir::Type> listElementTypes(mlir::MLIRContext *context);

/// These give an element's encoding.
uint64_t drawElement(Random &random, mlir::Type type, Mode mode);
/// No scale makes an element infinite, since docs/semantics.md leaves open what
/// a sum of those gives.
uint64_t drawScale(Random &random, mlir::Type type, Mode mode);

/// As a buffer holds them.
std::vector<char> pack(mlir::Type type, llvm::ArrayRef<uint64_t> elements);

} // namespace tercet::fuzz

#endif // TERCET_FUZZ_GENERATOR_ELEMENTS_H
