#ifndef TERCET_BACKENDS_CPU_CODEGEN_TASK_H
#define TERCET_BACKENDS_CPU_CODEGEN_TASK_H

#include "compiler/codegen/KernelScope.h"

#include "mlir/IR/BuiltinOps.h"

namespace tercet::cpu {

/// Builds the task and plan functions (abi/KernelAbi.h) of one kernel. The code
/// generator builds the task; what it decides there about task count and
/// scratch is copied out to make the plan.
class Task {
public:
  /// Until `exportTask`, the task is a private function of this name that takes
  /// a memref for each buffer and for the scratch, then the ABI's scalars,
  /// threads, task and failure.
  static constexpr llvm::StringLiteral kName = "task";

  Task(mlir::ModuleOp module, mlir::func::FuncOp kernel);

  /// Uninitialised memory for `count` elements. Not for use inside a loop.
  mlir::Value allocateScratch(mlir::Type element, Index count);

  /// How many tasks `work` (see `StageLoops::getWorkPerPoint`) is worth, at
  /// most `perThread` for each thread.
  Index countTasks(Index work, int64_t perThread);

  /// Shares `units` evenly among at most `wanted` tasks, and gives the range of
  /// this one. Called once, outside any loop.
  std::pair<Index, Index> share(Index units, Index wanted);

  void finish(size_t ordinal);

  /// Work that takes a few microseconds, which is worth handing to a thread.
  static constexpr int64_t kGrain = 1 << 17;

  Builder b;
  mlir::func::FuncOp function;
  KernelScope scope;
  Index threads;

private:
  Index position;
  Index tasks;
  Index scratchBytes;
};

/// Once `module` is in the LLVM dialect, gives its task the ABI's signature.
void exportTask(mlir::ModuleOp module, size_t ordinal);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_TASK_H
