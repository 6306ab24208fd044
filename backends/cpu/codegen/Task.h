#ifndef TERCET_BACKENDS_CPU_CODEGEN_TASK_H
#define TERCET_BACKENDS_CPU_CODEGEN_TASK_H

#include "compiler/codegen/KernelScope.h"
#include "compiler/ir/Threshold.h"

#include "mlir/IR/BuiltinOps.h"

namespace tercet::cpu {

/// Builds the task and plan functions (abi/KernelAbi.h) of one kernel. The code
/// generator builds the task; what it decides there about task count and
/// scratch is copied out to make the plan.
class Task {
public:
  /// Until `exportTask`, the task is a private function of this name that takes
  /// a memref for each buffer and for the shared memory and the scratch, then
  /// the ABI's scalars, threads, task and failure.
  static constexpr llvm::StringLiteral kName = "task";

  Task(mlir::ModuleOp module, mlir::func::FuncOp kernel);

  /// Whether this is the launch that only checks (`kChecksFirstAttr`).
  mlir::Value isChecking();

  /// Uninitialised memory for `count` elements, as a `memref.alloc` that is
  /// promoted to the stack or left to `placeScratch`. Not for use inside a
  /// loop.
  mlir::Value allocateScratch(mlir::Type element, Index count);

  /// How many tasks `work` (see `StageLoops::getWorkPerPoint`) is worth, at
  /// most `perThread` for each thread.
  Index countTasks(Index work, int64_t perThread);

  /// Shares `units` evenly among at most `wanted` tasks, and gives the range of
  /// this one. Called once, or once in each alternative, outside any loop.
  std::pair<Index, Index> share(Index units, Index wanted);

  /// Builds one of several ways to do the kernel's work, of which the sizes
  /// choose one. Unless `condition` holds, it gets no units and no scratch, so
  /// it must touch scratch of a dynamic size only within its units.
  void addAlternative(mlir::Value condition, llvm::function_ref<void()> emit);

  /// Uninitialised memory that all tasks share. Called at most once.
  mlir::Value allocateShared(mlir::Type element, Index count);
  /// If `isWanted`, one more task runs `body` once all others have ended.
  /// Called at most once, after `share`.
  void addFinishingTask(mlir::Value isWanted, llvm::function_ref<void()> body);
  bool hasFinishingTask() const { return finishingTasks.has_value(); }

  /// Ends the task, and starts the plan. Both are exported under their prefixes
  /// and `symbol`.
  void finish(llvm::StringRef symbol);

  /// Work that takes a few microseconds, which is worth handing to a thread.
  static constexpr Threshold kGrain{"grain", 1 << 17, 16};

  Builder b;
  mlir::func::FuncOp function;
  KernelScope scope;
  Index threads;

private:
  mlir::func::FuncOp kernel;
  Index position;
  std::optional<Index> tasks;
  std::optional<Index> finishingTasks;
  std::optional<Index> sharedBytes;
  /// Of the alternative that is being built.
  mlir::Value isChosen;
};

/// Runs the points from `begin` to `end`, in row-major order, of a box.
void forPoints(
    Builder &b, llvm::ArrayRef<Index> sizes, Index begin, Index end,
    llvm::function_ref<void(llvm::ArrayRef<Index>, Index number)> body);

/// Lays out the buffers that are not on the stack in the driver's scratch, and
/// completes the plan with their size.
void placeScratch(mlir::ModuleOp module, llvm::StringRef symbol);

/// Once `module` is in the LLVM dialect, gives its task the ABI's signature.
void exportTask(mlir::ModuleOp module, llvm::StringRef symbol);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_TASK_H
