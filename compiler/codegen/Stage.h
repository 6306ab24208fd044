#ifndef TERCET_COMPILER_CODEGEN_STAGE_H
#define TERCET_COMPILER_CODEGEN_STAGE_H

#include "compiler/codegen/KernelScope.h"

namespace tercet {

/// One loop nest of a kernel: an op, and the epilogue, if any, that takes its
/// results from registers. The two have the same parallel loops, which come
/// first.
struct Stage {
  /// Runs the epilogue on the root's results at `point`, and stores.
  void finish(KernelScope &scope, const LaneBuilder &lanes,
              llvm::ArrayRef<Lanes> point, llvm::ArrayRef<Lanes> results);

  /// The op whose results the stage stores.
  mlir::linalg::GenericOp getLast() const { return epilogue ? epilogue : root; }
  llvm::SmallVector<mlir::linalg::GenericOp, 2> getOps() const;

  mlir::linalg::GenericOp root;
  mlir::linalg::GenericOp epilogue;
};

llvm::SmallVector<Stage> getStages(mlir::func::FuncOp kernel);

/// The general way to run a regular stage: loops, one of them in vectors.
class StageLoops {
public:
  /// The caller runs the first `rowRank` loops. Vectors have `width` lanes,
  /// times a small factor.
  StageLoops(KernelScope &scope, Stage stage, unsigned rowRank, int64_t width);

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

  /// Runs the points whose other parallel indices are those of `point`, and
  /// whose index in the parallel vector loop is in [begin, end).
  void emitPart(llvm::ArrayRef<Index> point, Index begin, Index end);
  /// Runs all points that start with `row`. Where that is one point, gives the
  /// results and stores only those that have a memref.
  Values emitRow(llvm::ArrayRef<Index> row);

private:
  void mergeLoops();
  void chooseVectorLoop();
  llvm::SmallVector<Lanes> compute(const LaneBuilder &lanes,
                                   llvm::SmallVector<Lanes> point);
  Values reduceInOrder(const LaneBuilder &lanes,
                       llvm::SmallVector<Lanes> &point,
                       mlir::ValueRange initial);
  Values reduceInLanes(llvm::SmallVector<Lanes> &point,
                       mlir::ValueRange initial);
  Values accumulate(const LaneBuilder &lanes, llvm::ArrayRef<Lanes> point,
                    mlir::ValueRange accumulators);
  Values forReductions(llvm::SmallVector<Lanes> &point, unsigned loop,
                       mlir::ValueRange carried,
                       llvm::function_ref<Values(mlir::ValueRange)> body);

  KernelScope &scope;
  Builder &b;
  Stage stage;
  unsigned rowRank;
  unsigned parallelLoops;
  llvm::SmallVector<Index> sizes;
  /// The operands, of both ops, whose memory is touched.
  llvm::SmallVector<mlir::OpOperand *> accessed;
  llvm::SmallVector<mlir::Operation *> combiners;
  std::optional<unsigned> vectorLoop;
  int64_t width;
  int64_t unroll = 1;
};

/// Runs an irregular op point by point.
void emitInOrder(KernelScope &scope, mlir::linalg::GenericOp op);

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_STAGE_H
