#ifndef TERCET_BACKENDS_VULKAN_CODEGEN_CHECKS_H
#define TERCET_BACKENDS_VULKAN_CODEGEN_CHECKS_H

#include "backends/vulkan/abi/Executable_generated.h"
#include "compiler/ir/Index.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tercet::vulkan {

/// A thread cannot leave early, as others may wait for it at a barrier. One
/// that fails a check sets this variable of its own, and from then on touches
/// no buffer and repeats no loop that it need not.
struct StopFlag {
  static StopFlag declare(Builder &b);

  /// As an `i32` that is 0 or 1.
  mlir::Value load(Builder &b) const;
  void store(Builder &b, mlir::Value word) const;

  mlir::Value memref;
};

/// Lowers the checks of an entry's function, and adds their texts to
/// `kernel`. Gives whether it had any.
bool lowerChecks(mlir::func::FuncOp entry, StopFlag stop, int64_t maxThreads,
                 format::KernelT &kernel);

/// Makes an entry do nothing once an earlier launch has failed.
void skipAfterFailure(mlir::func::FuncOp entry);

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_CODEGEN_CHECKS_H
