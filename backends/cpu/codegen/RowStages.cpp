#include "backends/cpu/codegen/RowStages.h"

using namespace mlir;

namespace tercet::cpu {

RowStages::RowStages(Task &task, ArrayRef<Stage> stages, unsigned rowRank,
                     int64_t width)
    : workPerRow(task.b, 0), task(task), rowRank(rowRank) {
  for (Stage stage : stages) {
    StageLoops loops(task.scope, stage, rowRank, width);
    workPerRow = workPerRow +
                 product(task.b, loops.getParallelSizes().drop_front(rowRank)) *
                     loops.getWorkPerPoint();
    for (Value result : stage.root->getResults())
      keepRow(result);
    if (!nests.empty() && loops.absorb(nests.back().getRoot()))
      nests.pop_back();
    nests.push_back(loops);
  }
}

void RowStages::keepRow(Value tensor) {
  TensorView &view = task.scope.getView(tensor);
  if (view.memref || view.sizes.size() == rowRank)
    return;
  view.memref = task.allocateScratch(
      view.element, product(task.b, ArrayRef(view.sizes).drop_front(rowRank)));
  std::fill_n(view.strides.begin(), rowRank, Index(task.b, 0));
}

void RowStages::emit(ArrayRef<Index> row) {
  for (StageLoops &loops : nests)
    for (auto [result, element] :
         llvm::zip(loops.getRoot()->getResults(), loops.emitRow(row)))
      task.scope.keepInRegister(result, element);
}

} // namespace tercet::cpu
