#ifndef TERCET_BACKENDS_VULKAN_CODEGEN_LOWER_RANGE_H
#define TERCET_BACKENDS_VULKAN_CODEGEN_LOWER_RANGE_H

#include "mlir/IR/Operation.h"

namespace tercet::vulkan {

/// On an argument: its least and its greatest value, as an array.
inline constexpr llvm::StringLiteral kRangeAttr = "tercet.range";

/// What a signed integer of 64 bits can be.
struct Range {
  /// Of the result of `op`, given those of its operands.
  static Range infer(mlir::Operation *op,
                     llvm::function_ref<Range(mlir::Value)> get);

  bool isWithin(int64_t low, int64_t high) const {
    return low <= least && most <= high;
  }
  bool isUnsignedWord() const { return isWithin(0, UINT32_MAX); }
  bool isSignedWord() const { return isWithin(INT32_MIN, INT32_MAX); }

  int64_t least = INT64_MIN;
  int64_t most = INT64_MAX;
};

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_CODEGEN_LOWER_RANGE_H
