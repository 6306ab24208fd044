#include "backends/cpu/codegen/GeneralKernel.h"

#include "backends/cpu/codegen/RowStages.h"
#include "compiler/ir/Generics.h"

using namespace mlir;

namespace tercet::cpu {
namespace {

constexpr int64_t kTasksPerThread = 4;

/// This task's share of the points of a box.
std::pair<Index, Index> share(Task &task, ArrayRef<Index> sizes, Index work) {
  return task.share(product(task.b, sizes),
                    task.countTasks(work, kTasksPerThread));
}

/// Keeps a row that the last stage only transforms in that stage's result. The
/// stage that makes it, such as an exponential, has work to hide the misses.
void lendResult(KernelScope &scope, linalg::GenericOp last) {
  if (!isElementwise(last) || last.getNumResults() != 1)
    return;
  TensorView result = scope.getView(last.getResult(0));
  for (Value input : last.getInputs()) {
    auto isInPlace = [&](OpOperand &operand) {
      return operand.get() != input ||
             last.getMatchingIndexingMap(&operand).isIdentity();
    };
    if (input.getType() == last.getResult(0).getType() && result.isDense &&
        input.getDefiningOp<linalg::GenericOp>() && !getFillValue(input) &&
        !scope.getView(input).memref &&
        last.getIndexingMapsArray().back().isIdentity() &&
        llvm::all_of(last->getOpOperands(), isInPlace)) {
      scope.getView(input).memref = result.memref;
      return;
    }
  }
}

} // namespace

bool emitRowsKernel(Task &task, const Fusion &fusion, int64_t width,
                    bool takesGroups) {
  lendResult(task.scope, fusion.stages.back().root);
  RowStages rows(task, fusion.stages, fusion.rowRank.value(), width,
                 takesGroups);
  auto [begin, end] = share(task, rows.getSizes(),
                            product(task.b, rows.getSizes()) * rows.workPerRow);
  rows.emit(begin, end);
  return rows.hasGroups();
}

/// The vector loop is cut into parts, so that one long row is shared too.
void emitLoopsKernel(Task &task, Stage stage, int64_t width) {
  Builder &b = task.b;
  StageLoops loops(task.scope, stage, /*rowRank=*/0, width);
  SmallVector<Index> sizes(loops.getParallelSizes());
  Index perPoint = loops.getWorkPerPoint();
  Index work = product(b, sizes) * perPoint;

  bool hasParts = loops.getParallelVectorLoop().has_value();
  Index length = hasParts ? sizes.back() : Index(b, 1);
  Index part =
      (Index(b, Task::kGrain.get(b.getContext()) / 4) / perPoint.max(1))
          .max(1)
          .roundUp(loops.getStep());
  if (hasParts)
    sizes.back() = length.ceilDiv(part);
  auto [first, last] = share(task, sizes, work);
  forPoints(b, sizes, first, last, [&](ArrayRef<Index> point, Index) {
    Index begin = hasParts ? point.back() * part : Index(b, 0);
    loops.emitPart(point, begin, (begin + part).min(length));
  });
}

} // namespace tercet::cpu
