// An f32 expression that the device's own instructions come close to, by the
// Vulkan specification's table of the precision of operations.

#ifndef TERCET_BACKENDS_VULKAN_CODEGEN_LOWER_ESTIMATE_H
#define TERCET_BACKENDS_VULKAN_CODEGEN_LOWER_ESTIMATE_H

#include "compiler/ir/ValueSet.h"

namespace tercet::vulkan {

/// Products, quotients and positive sums over exponentials. It is built for one
/// element at a time, from that element of each of `inputs`.
struct Estimate {
  /// Nothing unless it saves both an exponential and a division.
  static std::optional<Estimate> find(mlir::Value result, ValueSets &sets);

  struct Built {
    mlir::Value value;
    /// Whether `error` holds: no exponential's operand is large or NaN.
    mlir::Value isBounded;
  };
  Built build(Builder &b, mlir::ValueRange elements) const;
  /// The expression as it was written.
  mlir::Value buildExactly(Builder &b, mlir::ValueRange elements) const;

  Values inputs;
  /// Each comes after its operands.
  llvm::SmallVector<mlir::Operation *> ops;
  /// How far apart the two may be, as a share of either, in units of 2^-23.
  int error = 0;
  /// A result that is not zero is at least this power of two in size.
  int leastExponent = 0;
  bool isPositive = false;
};

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_CODEGEN_LOWER_ESTIMATE_H
