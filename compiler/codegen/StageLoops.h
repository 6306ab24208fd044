#ifndef TERCET_COMPILER_CODEGEN_STAGELOOPS_H
#define TERCET_COMPILER_CODEGEN_STAGELOOPS_H

#include "compiler/codegen/Stage.h"

namespace tercet {

/// The general way for one thread to run a regular stage: loops, one of them in
/// vectors.
class StageLoops : private StageShape {
public:
  /// The caller runs the first `rowRank` loops. Vectors have `width` lanes,
  /// times a small factor.
  StageLoops(KernelScope &scope, Stage stage, unsigned rowRank, int64_t width);

  mlir::linalg::GenericOp getRoot() const { return stage.root; }
  /// The trip counts of the parallel loops. Loops that walk memory as one have
  /// been merged into the last of them.
  llvm::ArrayRef<Index> getParallelSizes() const {
    return llvm::ArrayRef(sizes).take_front(parallelLoops);
  }
  /// The parallel loop that runs in vectors, if one does.
  std::optional<unsigned> getParallelVectorLoop() const;
  /// A part of that loop must start at a multiple of this.
  int64_t getStep() const { return width * unroll; }
  /// About how long a point of the parallel loops takes, in operations on one
  /// lane of a vector.
  Index getWorkPerPoint();

  /// If this reduces a row that `producer` makes, one loop can do both. Gives
  /// whether it now does.
  bool absorb(mlir::linalg::GenericOp producer);

  /// Runs the points whose other parallel indices are those of `point`, and
  /// whose index in the parallel vector loop is in [begin, end).
  void emitPart(llvm::ArrayRef<Index> point, Index begin, Index end);
  /// Runs all points that start with `row`. Where that is one point, gives the
  /// results and stores only those that have a memref.
  Values emitRow(llvm::ArrayRef<Index> row);

private:
  void chooseVectorLoop();
  /// Whether each element along that loop meets each along the last parallel
  /// one. Vectors along the latter then read as much, and need no folding.
  bool meetsAllPairs(unsigned reduced) const;
  llvm::SmallVector<Lanes> compute(const LaneBuilder &lanes,
                                   llvm::SmallVector<Lanes> point);
  Values reduceInLanes(llvm::SmallVector<Lanes> &point,
                       mlir::ValueRange initial);

  mlir::linalg::GenericOp absorbed;
  std::optional<unsigned> vectorLoop;
  int64_t width;
  int64_t unroll = 1;
};

/// Runs an irregular op point by point.
void emitInOrder(KernelScope &scope, mlir::linalg::GenericOp op);

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_STAGELOOPS_H
