#ifndef TERCET_BACKENDS_VULKAN_CODEGEN_HOSTSIZES_H
#define TERCET_BACKENDS_VULKAN_CODEGEN_HOSTSIZES_H

#include "backends/vulkan/codegen/lower/Range.h"
#include "compiler/codegen/gpu/HostFunction.h"

namespace tercet::vulkan {

/// Bounds the host's values that one launch takes. Tensors' sizes and their
/// products are taken to be at most `kMaxSize`, which the launch then checks.
class HostSizes {
public:
  HostSizes(gpu::HostFunction &host, mlir::func::FuncOp kernel);

  Range get(mlir::Value value);
  /// Takes a value to be a size.
  void assume(mlir::Value size);
  /// Builds the bitwise or of all that has been assumed, and of the counts of
  /// the elements of the kernel's buffers.
  Index combineAssumed();

private:
  gpu::HostFunction &host;
  mlir::func::FuncOp kernel;
  llvm::DenseSet<mlir::Value> sizes;
  llvm::DenseMap<mlir::Value, Range> known;
  llvm::SetVector<mlir::Value> assumed;
};

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_CODEGEN_HOSTSIZES_H
