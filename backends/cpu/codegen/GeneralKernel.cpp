#include "backends/cpu/codegen/GeneralKernel.h"

#include "compiler/codegen/StageLoops.h"
#include "compiler/ir/Generics.h"
#include "compiler/ir/Kernel.h"

using namespace mlir;

namespace tercet::cpu {
namespace {

constexpr int64_t kTasksPerThread = 4;

/// Runs this task's share of the points of a box.
void forShare(Task &task, ArrayRef<Index> sizes, Index work,
              function_ref<void(ArrayRef<Index>)> body) {
  Builder &b = task.b;
  auto [begin, end] =
      task.share(product(b, sizes), task.countTasks(work, kTasksPerThread));
  forPoints(b, sizes, begin, end, body);
}

/// The vector loop is cut into parts, so that one long row is shared too.
void emitStage(Task &task, Stage stage, int64_t width) {
  Builder &b = task.b;
  StageLoops loops(task.scope, stage, /*rowRank=*/0, width);
  SmallVector<Index> sizes(loops.getParallelSizes());
  Index perPoint = loops.getWorkPerPoint();
  Index work = product(b, sizes) * perPoint;

  bool hasParts = loops.getParallelVectorLoop().has_value();
  Index length = hasParts ? sizes.back() : Index(b, 1);
  Index part = (Index(b, Task::kGrain / 4) / perPoint.max(1))
                   .max(1)
                   .roundUp(loops.getStep());
  if (hasParts)
    sizes.back() = length.ceilDiv(part);
  forShare(task, sizes, work, [&](ArrayRef<Index> point) {
    Index begin = hasParts ? point.back() * part : Index(b, 0);
    loops.emitPart(point, begin, (begin + part).min(length));
  });
}

/// All stages run on one row before the next, so what they pass on stays in
/// registers or in one row of scratch.
void emitRows(Task &task, ArrayRef<Stage> stages, unsigned rowRank,
              int64_t width) {
  Builder &b = task.b;
  SmallVector<StageLoops, 0> nests;
  Index perRow(b, 0);
  for (Stage stage : stages) {
    StageLoops &loops = nests.emplace_back(task.scope, stage, rowRank, width);
    perRow = perRow + product(b, loops.getParallelSizes().drop_front(rowRank)) *
                          loops.getWorkPerPoint();
    for (Value result : stage.root->getResults()) {
      TensorView &view = task.scope.getView(result);
      if (view.memref || view.sizes.size() == rowRank)
        continue;
      view.memref = task.allocateScratch(
          view.element, product(b, ArrayRef(view.sizes).drop_front(rowRank)));
      std::fill_n(view.strides.begin(), rowRank, Index(b, 0));
    }
  }
  ArrayRef<Index> rows = nests.front().getParallelSizes().take_front(rowRank);
  forShare(task, rows, product(b, rows) * perRow, [&](ArrayRef<Index> row) {
    for (auto [stage, loops] : llvm::zip(stages, nests))
      for (auto [result, element] :
           llvm::zip(stage.root->getResults(), loops.emitRow(row)))
        task.scope.keepInRegister(result, element);
  });
}

} // namespace

StringRef emitGeneralKernel(Task &task, func::FuncOp kernel, int64_t width) {
  SmallVector<Stage> stages = getStages(kernel);
  if (auto rowRank = kernel->getAttrOfType<IntegerAttr>(kRowRankAttr)) {
    emitRows(task, stages, rowRank.getInt(), width);
    return "general by rows";
  }
  if (isRegular(stages[0].root)) {
    emitStage(task, stages[0], width);
    return "general";
  }
  emitInOrder(task.scope, stages[0].root);
  return "general in order";
}

} // namespace tercet::cpu
