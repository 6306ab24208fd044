#ifndef TERCET_COMPILER_CODEGEN_GPU_LAUNCHER_H
#define TERCET_COMPILER_CODEGEN_GPU_LAUNCHER_H

#include "compiler/Options.h"
#include "compiler/codegen/TypedKernel.h"
#include "compiler/codegen/gpu/Outline.h"
#include "compiler/weights/Packing.h"
#include "runtime/abi/Counters.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tercet::gpu {

/// As many threads as should access neighbouring elements.
inline constexpr int64_t kWarp = 32;

using Point = llvm::SmallVector<Lanes>;

struct Grid {
  Index blocks;
  /// Of one block: what `fitThreads` can give, and at most `maxThreads`.
  Index threads;
  int64_t maxThreads;
};

/// What differs between GPUs and is known when compiling.
struct Traits {
  /// The most that a block should have of each.
  int64_t threads;
  int64_t sharedBytes;
  /// What the narrowest element takes in shared memory.
  int64_t leastSharedBits = 8;
  /// A subgroup is the threads that can shuffle values among them.
  int64_t leastSubgroup = kWarp, mostSubgroup = kWarp;
  /// Whether the tile op may take a subnormal number for zero.
  bool flushesF32 = false, flushesF64 = false;
  bool hasTensorCores = false;
  /// Where the driver's table of functions has these.
  size_t allocateOffset, launchOffset, countersOffset;
};

/// Builds the host code that runs one kernel (ir/Kernel.h) on a GPU, and within
/// it, the body of each launch. A body uses the host's values freely; they
/// become its parameters. A back end supplies what is virtual.
class Launcher {
public:
  Launcher(HostFunction &host, mlir::func::FuncOp kernel,
           const CompileOptions &options, const Traits &traits)
      : host(host), scope(host.scope), b(host.b), kernel(kernel),
        options(options), traits(traits), isFallible(holdsCheck(kernel)) {}
  virtual ~Launcher() = default;

  // For the host's code.

  /// Builds nothing, and says so, if the grid is known to be empty.
  bool launch(llvm::StringRef name, Grid grid, llvm::function_ref<void()> body);
  /// Launches a thread for each point of a box, in row-major order. Within
  /// `runInBlock`, the block's threads take the points in turn.
  void launchPoints(llvm::StringRef name, llvm::ArrayRef<Index> sizes,
                    llvm::function_ref<void(llvm::ArrayRef<Index>)> body);
  /// Uninitialised memory that lasts until the kernel's last launch ends.
  mlir::Value allocateScratch(mlir::Type element, Index count) {
    return host.allocate(traits.allocateOffset, element, count);
  }
  /// For `isLastBlock`. There are `abi::kCounters`.
  mlir::Value getCounters() { return host.getWords(traits.countersOffset); }
  virtual Index countMultiprocessors() = 0;
  /// A size for a block: whole subgroups, and no fewer threads than are wanted
  /// unless that is too many. A multiple of `kWarp` stays one.
  virtual Index fitThreads(Index wanted) = 0;

  /// Ends the host's function, and moves each body to an entry in `library`.
  void finish(mlir::ModuleOp library);

  // For either.

  /// A part of each block's shared memory, from a multiple of 16 bytes.
  virtual mlir::Value getShared(int64_t offset, mlir::Type element,
                                int64_t count) = 0;

  // For a body.

  virtual Index getBlock() = 0;
  /// Within its block.
  virtual Index getThread() = 0;
  /// The thread's number over a power of two, in a form that shows where a
  /// whole subgroup has the same.
  virtual Index divideThread(int64_t by) { return getThread() / by; }
  virtual Index getSubgroupSize() = 0;
  /// The `i32` that the thread `lane ^ mask` of the subgroup gives.
  virtual mlir::Value shuffle(mlir::Value word, int64_t mask) = 0;
  /// A barrier for the block.
  virtual void synchronize() = 0;
  /// Likewise, but if a check has ended any of its `threads`, it ends all.
  virtual void synchronizeOrLeave(Index threads) = 0;
  /// A barrier for the block, past which `addAtomically` can pass on to other
  /// blocks what its threads have written, and the reverse.
  virtual void synchronizeWithDevice() = 0;
  /// Gives the old `i32`.
  virtual mlir::Value addAtomically(mlir::Value counters, Index which,
                                    mlir::Value amount) = 0;
  /// `sum` and the products of the signed bytes of two `i32`.
  virtual mlir::Value addDot(mlir::Value x, mlir::Value y, mlir::Value sum) = 0;

  /// For one thread: whether it is the last of so many to count itself.
  mlir::Value isLastArrival(mlir::Value counters, Index which, Index arrivals);
  /// Whether this block is the last of so many to get here. That one sees what
  /// they all have written. None may have failed a check. It needs a word of
  /// shared memory at `offset` to itself.
  mlir::Value isLastBlock(mlir::Value counters, Index which, Index blocks,
                          int64_t offset);

  /// Has this one block, of so many threads, do the work of the launches that
  /// `build` asks for. They must need no scratch.
  void runInBlock(int64_t threads, llvm::function_ref<void()> build);
  /// Those threads, during that.
  std::optional<int64_t> getThreadsInBlock() const { return threadsInBlock; }

  /// The bitwise or of an `i32` over the block. It needs a word of shared
  /// memory at `offset` to itself.
  mlir::Value combineFlags(mlir::Value flags, int64_t offset);

  bool canFail() const { return isFallible; }

  HostFunction &host;
  KernelScope &scope;
  Builder &b;
  mlir::func::FuncOp kernel;
  const CompileOptions &options;
  const Traits traits;
  /// The layouts that the launches so far want weights in.
  Packings packings;
  /// Whether the ops that are being built hold a check.
  bool isFallible;
  /// Whether another launch has taken the case of a matmul with one row.
  bool isOneRowTaken = false;

protected:
  struct Launch {
    /// Without the kernel's ordinal, so that its code can serve any program.
    std::string name;
    mlir::scf::ExecuteRegionOp body;
    Grid grid;
  };

  /// Called in the empty block of the last of `launches`.
  virtual void beginBody(mlir::Block &body) = 0;
  /// Makes the entry of launch `ordinal` fit the driver's ABI, and puts it in
  /// `library`. Gives the one argument of the driver's `launch` that is this
  /// GPU's own.
  virtual Index adopt(size_t ordinal, Entry &entry, mlir::ModuleOp library) = 0;

  std::vector<Launch> launches;

private:
  std::optional<int64_t> threadsInBlock;
};

/// As `delinearize`, but the index along a size of 1 is a constant.
llvm::SmallVector<Index> unflatten(Index flat, llvm::ArrayRef<Index> sizes);

/// A count that would overflow becomes one that the driver will refuse.
Index countElements(Builder &b, llvm::ArrayRef<Index> sizes);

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

void ifElse(Builder &b, mlir::Value condition,
            llvm::function_ref<void()> whenTrue,
            llvm::function_ref<void()> whenFalse);

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_LAUNCHER_H
