#ifndef TERCET_COMPILER_GPU_LAUNCHER_H
#define TERCET_COMPILER_GPU_LAUNCHER_H

#include "compiler/Options.h"
#include "compiler/codegen/Stage.h"
#include "compiler/ir/Ops.h"

namespace tercet::gpu {

/// The threads that can shuffle values among them.
inline constexpr int64_t kWarp = 32;

using Point = llvm::SmallVector<Lanes>;

struct Grid {
  Index blocks;
  /// Of one block: whole warps, and at most `maxThreads`.
  Index threads;
  int64_t maxThreads;
};

/// Builds the host code that runs one kernel (ir/Kernel.h) on a GPU, and within
/// it, the body of each launch. A body uses the host's values freely; they
/// become its parameters. A back end supplies what is virtual.
class Launcher {
public:
  Launcher(KernelScope &scope, mlir::func::FuncOp kernel,
           const CompileOptions &options)
      : scope(scope), b(scope.b), kernel(kernel), options(options) {}
  virtual ~Launcher() = default;

  // For the host's code.

  virtual void launch(llvm::StringRef name, Grid grid,
                      llvm::function_ref<void()> body) = 0;
  /// Launches a thread for each point of a box, in row-major order.
  void launchPoints(llvm::StringRef name, llvm::ArrayRef<Index> sizes,
                    llvm::function_ref<void(llvm::ArrayRef<Index>)> body);
  /// Uninitialised memory that lasts until the kernel's last launch ends.
  virtual mlir::Value allocateScratch(mlir::Type element, Index count) = 0;
  virtual Index countMultiprocessors() = 0;
  /// Whether this is the launch that only checks (`kChecksFirstAttr`).
  virtual mlir::Value isChecking() = 0;

  // For either.

  /// A part of each block's shared memory, from a multiple of 16 bytes.
  virtual mlir::Value getShared(int64_t offset, mlir::Type element,
                                int64_t count) = 0;
  /// `c[m, n] += a[m, k] * b[k, n]` over (1, 4, 1).
  virtual TileDescriptor getFma(mlir::Type element) = 0;

  // For a body.

  virtual Index getBlock() = 0;
  /// Within its block.
  virtual Index getThread() = 0;
  /// The `i32` that the thread `lane ^ mask` of the warp gives.
  virtual mlir::Value shuffle(mlir::Value word, int64_t mask) = 0;
  /// A barrier for the block.
  virtual void synchronize() = 0;
  /// Likewise, but if a check has ended any of its `threads`, it ends all.
  virtual void synchronizeOrLeave(Index threads) = 0;

  /// Whether the kernel's own ops hold a check.
  bool canFail();

  KernelScope &scope;
  Builder &b;
  mlir::func::FuncOp kernel;
  const CompileOptions &options;
};

/// As `delinearize`, but the index along a size of 1 is a constant.
llvm::SmallVector<Index> unflatten(Index flat, llvm::ArrayRef<Index> sizes);

llvm::SmallVector<Index> pick(llvm::ArrayRef<Index> sizes,
                              llvm::ArrayRef<unsigned> loops);

/// Sets `loops` of `point`, whose sizes are among `sizes`, to their point
/// number `flat`.
Point moveTo(Point point, llvm::ArrayRef<Index> sizes,
             llvm::ArrayRef<unsigned> loops, Index flat);

/// Runs `loops` of `point` in order, carrying values through them.
Values
forLoops(Builder &b, Point point, llvm::ArrayRef<Index> sizes,
         llvm::ArrayRef<unsigned> loops, mlir::ValueRange carried,
         llvm::function_ref<Values(const Point &, mlir::ValueRange)> body);

void choose(Builder &b, mlir::Value condition,
            llvm::function_ref<void()> whenTrue,
            llvm::function_ref<void()> whenFalse);

} // namespace tercet::gpu

#endif // TERCET_COMPILER_GPU_LAUNCHER_H
