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
  /// How the loops index the first result that it stores.
  mlir::AffineMap getResultMap() const {
    return getLast().getIndexingMapMatchingResult(getLast()->getResult(0));
  }

  mlir::linalg::GenericOp root;
  mlir::linalg::GenericOp epilogue;
  bool isContraction = false;
};

/// The loops of a regular stage, and how they walk memory.
struct StageShape {
  /// Loops that walk memory as one are merged into the last of them, but for
  /// the first `rowRank`.
  StageShape(KernelScope &scope, Stage stage, unsigned rowRank);

  bool isVectorizable() const;
  /// How many operands a vector of `width` lanes along `loop` would have to
  /// gather.
  int64_t countGathers(unsigned loop, int64_t width) const;
  /// Runs the root's body once, on top of `accumulators`.
  Values accumulate(const LaneBuilder &lanes, llvm::ArrayRef<Lanes> point,
                    mlir::ValueRange accumulators) const;
  /// Runs all of the reduction at `point` of the parallel loops, in order.
  Values reduceInOrder(const LaneBuilder &lanes, llvm::SmallVector<Lanes> point,
                       mlir::ValueRange initial) const;

  KernelScope &scope;
  Builder &b;
  mutable Stage stage;
  unsigned rowRank;
  unsigned parallelLoops;
  llvm::SmallVector<Index> sizes;
  /// The operands, of both ops, whose memory is touched.
  llvm::SmallVector<mlir::OpOperand *> accessed;
  llvm::SmallVector<mlir::Operation *> combiners;
  /// The terms that an accumulator takes between two carries (LongSums.h).
  int64_t chunk;

private:
  void mergeLoops();
};

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_STAGE_H
