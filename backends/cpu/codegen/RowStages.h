#ifndef TERCET_BACKENDS_CPU_CODEGEN_ROWSTAGES_H
#define TERCET_BACKENDS_CPU_CODEGEN_ROWSTAGES_H

#include "backends/cpu/codegen/Task.h"
#include "compiler/codegen/StageLoops.h"

namespace tercet::cpu {

/// All stages run on one row before the next, so what they pass on stays in
/// registers or in one row of scratch.
class RowStages {
public:
  RowStages(Task &task, llvm::ArrayRef<Stage> stages, unsigned rowRank,
            int64_t width);

  /// Gives `tensor` one row of scratch, unless it has memory or needs none.
  void keepRow(mlir::Value tensor);
  /// Of the loops that pick a row.
  llvm::ArrayRef<Index> getSizes() const {
    return nests.front().getParallelSizes().take_front(rowRank);
  }
  void emit(llvm::ArrayRef<Index> row);

  /// As `StageLoops::getWorkPerPoint` counts it.
  Index workPerRow;

private:
  Task &task;
  unsigned rowRank;
  llvm::SmallVector<StageLoops, 0> nests;
};

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_ROWSTAGES_H
