#ifndef TERCET_BACKENDS_CPU_CODEGEN_MATMULSCOPE_H
#define TERCET_BACKENDS_CPU_CODEGEN_MATMULSCOPE_H

#include "backends/cpu/codegen/Matmul.h"
#include "backends/cpu/codegen/Microkernel.h"
#include "backends/cpu/codegen/Task.h"
#include "compiler/ir/Program.h"

namespace tercet::cpu {

using Point = llvm::SmallVector<Lanes>;

struct Range {
  Index getSize() const { return end - begin; }

  Index begin;
  Index end;
};

/// The operands of a matmul in the task that is being built, for every kernel
/// that multiplies them. An `origin` is a point with only its batch loops set.
struct MatmulScope {
  MatmulScope(Task &task, const Matmul &matmul, const Target &target);

  Index count(llvm::ArrayRef<unsigned> loops);
  Point getOrigin(Index matrix);
  /// Sets `loops` to their point number `flat`.
  Point at(Point point, llvm::ArrayRef<unsigned> loops, Index flat);

  const TensorView &getView(const Factor &factor) {
    return scope.getView(factor.operand->get());
  }
  Index getOffset(const Factor &factor, llvm::ArrayRef<Lanes> point);
  Index getStride(const Factor &factor, unsigned loop) {
    return getStride(getView(factor), factor.getIndexingMap(), loop);
  }
  Index getStride(const TensorView &view, mlir::AffineMap map, unsigned loop);
  /// A value of the contraction's body, in every lane.
  mlir::Value evaluate(const LaneBuilder &lanes, mlir::Value value,
                       llvm::ArrayRef<Lanes> point);

  /// Of k, within which A is evenly spaced: in a convolution, the rows of the
  /// window.
  struct Runs {
    Index length;
    /// From each to the next in A, if that is always the same.
    std::optional<Index> step;
  };
  /// Nothing if all of k is one.
  std::optional<Runs> findRuns();
  /// Cuts `depth` into those runs. An empty range still makes one piece.
  void forRuns(Range depth, llvm::function_ref<void(Range)> body);
  /// Stores what `compute` gives for one run of one row of A, from the start of
  /// `to`. With a single loop k, the run starts at a multiple of `width`. With
  /// `hasRoom`, it may spoil the rest of its last vector.
  void
  copyRun(const Point &row, Range run, const TensorView &to, int64_t width,
          llvm::function_ref<mlir::Value(const LaneBuilder &, const Point &)>
              compute,
          bool hasRoom = false);

  /// A panel of a packed weight is stored as this many pieces, side by side.
  int64_t countPieces() const { return columns / matmul.storedColumns; }
  /// Of an element of B.
  int64_t getStoredBits() {
    return matmul.hasSixBits ? 6 : getStorageBits(getView(matmul.b).element);
  }
  /// Of one piece.
  Index countStoredRows() const;
  /// How many rows of pieces come before this panel.
  Index countRowsBefore(const Point &origin, Index panel);
  /// The memory that holds B's words: a weight, or `latePanel`.
  mlir::Value getWords() {
    return latePanel ? latePanel : getView(matmul.b).memref;
  }
  /// Where those of the group of rows that starts at `row` are, from `column`.
  Index placeWords(Index row, Index column);
  /// The words of `width` columns for the group of rows that starts at `row`,
  /// counted through the whole weight.
  /// A group of 6 bits has three.
  mlir::Value loadWords(Index row, Index column, int64_t width,
                        int64_t word = 0);
  /// Fetches what will be loaded some way after `rows` rows from `row`.
  void prefetchWords(Index row, int64_t rows,
                     int64_t bytesAhead = Microkernel::kBytesAhead);
  /// Of a piece, in one line of the cache. It is at least 1.
  int64_t countRowsInLine();
  /// The parameters of B for `width` columns from `column` of the panel.
  KernelScope::Arguments readParameters(Point point, Index panel, Index column,
                                        int64_t width);

  /// Whether any scale of this panel of a packed B is extreme
  /// (compiler/ir/Quantization.h).
  mlir::Value hasExtremeScale(const Point &origin, Index panel);

  /// Whether the contraction's initial values are all zero.
  bool startsAtZero() const;
  /// Adds the initial values to `sums`, whose row 0 and column 0 are the first
  /// of these, runs the epilogue and stores.
  void finish(const Point &origin, Range rows, Range panels, TensorView sums);
  /// Likewise, for the sums at `point`.
  void finish(const LaneBuilder &lanes, const Point &point, mlir::Value sums);

  Task &task;
  Builder &b;
  KernelScope &scope;
  const Matmul &matmul;
  Stage stage;
  llvm::SmallVector<Index> sizes;
  Index m;
  Index n;
  Index k;
  /// How many rows meet a matrix of B: m, or the mean of the groups.
  Index meanRows;
  /// The type of the sums, and how many of them make a vector and a panel.
  mlir::Type sum;
  int64_t lanes;
  int64_t columns;
  /// Scratch for one panel of a B that is packed late.
  mlir::Value latePanel;
};

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_MATMULSCOPE_H
