#ifndef TERCET_BACKENDS_CPU_CODEGEN_ROWSTAGES_H
#define TERCET_BACKENDS_CPU_CODEGEN_ROWSTAGES_H

#include "backends/cpu/codegen/Task.h"
#include "compiler/codegen/StageLoops.h"

namespace tercet::cpu {

/// All stages run on one row before the next, so what they pass on stays in
/// registers or in one row of scratch. Or they run on a group of short rows,
/// one stage after another: a stage waits for the end of the one before it on
/// the same row, and meanwhile the CPU can go on with the next row.
class RowStages {
public:
  RowStages(Task &task, llvm::ArrayRef<Stage> stages, unsigned rowRank,
            int64_t width, bool takesGroups = false);

  /// Gives `tensor` one row of scratch, unless it has memory or needs none.
  void keepRow(mlir::Value tensor);
  /// Of the loops that pick a row.
  llvm::ArrayRef<Index> getSizes() const {
    return nests.front().getParallelSizes().take_front(rowRank);
  }
  bool hasGroups() const { return !height.is(1); }
  /// Not if it `takesGroups`.
  void emit(llvm::ArrayRef<Index> row);
  /// The rows from `begin` to `end`, in row-major order.
  void emit(Index begin, Index end);

  /// As `StageLoops::getWorkPerPoint` counts it.
  Index workPerRow;

private:
  Index measureRow(const TensorView &view) const;
  void emitGroup(Index begin, Index end);

  Task &task;
  unsigned rowRank;
  llvm::SmallVector<StageLoops, 0> nests;
  /// The most rows in a group.
  Index height;
  /// The tensors that have a row of scratch for each row of a group.
  llvm::SmallVector<mlir::Value> kept;
  /// For each tensor of one element in a row: a memref of those of a group.
  llvm::MapVector<mlir::Value, mlir::Value> elements;
};

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_ROWSTAGES_H
