#ifndef TERCET_COMPILER_CODEGEN_GPU_TILEKERNEL_H
#define TERCET_COMPILER_CODEGEN_GPU_TILEKERNEL_H

#include "compiler/codegen/LongSums.h"
#include "compiler/codegen/gpu/FactorReader.h"
#include "compiler/codegen/gpu/RangeWatch.h"
#include "compiler/ir/Quantization.h"

namespace tercet::gpu {

/// A matmul in which each block makes one tile of the result, from tiles of the
/// factors that pass through shared memory. Rows are the lines of side 0, and
/// columns those of side 1.
class TileKernel {
public:
  /// The columns that `finish` takes.
  static constexpr int64_t kLanes = 4;

  struct Tiling {
    std::array<int64_t, 2> lines;
    int64_t depth;
    int64_t threads;
    /// The elements that a thread fetches at once.
    int64_t run;
    /// If set, tiles hold their factors in this type, less any scales that keep
    /// them from fitting it. Those apply to each tile's sums.
    mlir::Type element = {};
    /// Runs lie along k, however a factor is stored.
    bool readsAlongK = false;
  };
  using Factors = std::array<Scaled, 2>;

  /// What such tiles hold, or nothing if they cannot.
  static std::optional<Factors> fit(const Matmul &matmul, mlir::Type element,
                                    int64_t depth);

  /// Swaps the sides, if that makes columns neighbours in the result.
  static void orient(Matmul &matmul);

  TileKernel(Launcher &launcher, Matmul &matmul, Tiling tiling);
  virtual ~TileKernel() = default;

  void emit(llvm::StringRef name);

  // The steps of that, for another kernel's body.

  void moveTo(Index matrix, Index firstRow, Index firstColumn);
  /// The state that a thread carries.
  Values start();
  /// Adds the terms of a range of k, which starts at a multiple of the depth.
  Values accumulate(mlir::ValueRange state, Index begin, Index end);
  void conclude(mlir::ValueRange state);

protected:
  virtual Values getZeroSums() = 0;
  /// Reads a run into registers, as `FactorReader` does.
  virtual Values fetch(int side, Index line, Index k) = 0;
  /// Puts that into shared memory. Here, `line` and `k` are within the tile.
  virtual void stash(int side, Index line, Index k, mlir::ValueRange run) = 0;
  /// Adds the product of the tiles in shared memory.
  virtual Values multiply(mlir::ValueRange sums) = 0;
  /// How much of k is summed before it is added to a total, which is a power of
  /// two (compiler/codegen/LongSums.h). Nothing if the sums are the total.
  virtual std::optional<Index> getChunk() = 0;
  /// Moves a chunk's sum into its total, and gives what the next one starts at.
  virtual CompensatedSum carry(const CompensatedSum &sum) = 0;
  /// Passes all the tile's sums to `finish`.
  virtual void store(mlir::ValueRange sums) = 0;
  /// Of what `getShared` gives the subclass, a multiple of 16.
  virtual int64_t countSharedBytes() const = 0;

  /// Takes a vector of sums, at a place within the tile.
  void finish(Index row, Index column, mlir::Value sums);
  /// Runs the epilogue for one that starts within the matrix, at that place.
  virtual void finishInside(Index row, Index column, mlir::Value sums);

  /// For a subclass with an `element`: a run as words of 32 bits.
  Values fetchWords(int side, Index line, Index k);
  /// A memref in shared memory, with the bits of a scale for each line.
  mlir::Value getScales(int side);

  Launcher &launcher;
  Builder &b;
  Matmul &matmul;
  const Tiling tiling;
  const Factors factors;
  std::array<FactorReader, 2> readers;
  Point origin;

private:
  void forRuns(llvm::function_ref<void(int side, Index line, Index k)> body);
  void forScales(llvm::function_ref<void(int side, Index line)> body);
  mlir::Value fetchScale(int side, Index line, Index k, mlir::Value isWanted);
  void forGroups(llvm::function_ref<void()> body);
  Values carryAll(mlir::ValueRange sumsAndTotals);
  Point locate(Index row, Index column) const;
  mlir::Value repair(Index row, Index column, mlir::Value sums);

  Widening widening;
  RangeWatch watch;
  /// How much of the state is the watch's. Then come the sums, and with a
  /// chunk, as many totals.
  size_t watched = 0;
  std::optional<Index> chunk;
  /// The tile's first row and column.
  llvm::SmallVector<Index> firsts;
  /// Where the rows of the group that is being multiplied begin and end.
  std::optional<std::pair<Index, Index>> group;
};

/// The one of `values` that is at `position`.
mlir::Value selectAmong(Builder &b, mlir::ValueRange values, Index position);

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_TILEKERNEL_H
