#include "backends/cpu/codegen/RowStages.h"

#include "compiler/ir/Program.h"

using namespace mlir;

namespace tercet::cpu {

constexpr int64_t kMostRows = 8;
/// Of one tensor in a group, so that a few of them stay in L1.
constexpr Threshold kGroupElements{"elements in a group of rows", 2048, 8};

RowStages::RowStages(Task &task, ArrayRef<Stage> stages, unsigned rowRank,
                     int64_t width, bool takesGroups)
    : workPerRow(task.b, 0), task(task), rowRank(rowRank), height(task.b, 1) {
  Builder &b = task.b;
  if (takesGroups && rowRank > 0) {
    Index length(b, 1);
    for (Stage stage : stages)
      length = length.max(
          product(b, ArrayRef<Index>(task.scope.getLoopSizes(stage.root))
                         .drop_front(rowRank)));
    height = (Index(b, kGroupElements.get(b.getContext())) / length.max(1))
                 .min(kMostRows)
                 .max(1);
  }
  for (Stage stage : stages) {
    StageLoops loops(task.scope, stage, rowRank, width);
    workPerRow =
        workPerRow + product(b, loops.getParallelSizes().drop_front(rowRank)) *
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
  if (view.sizes.size() == rowRank) {
    if (hasGroups())
      elements[tensor] =
          task.allocateScratch(view.element, Index(task.b, kMostRows));
    return;
  }
  if (view.memref)
    return;
  view.memref = task.allocateScratch(view.element, height * measureRow(view));
  std::fill_n(view.strides.begin(), rowRank, Index(task.b, 0));
  kept.push_back(tensor);
}

Index RowStages::measureRow(const TensorView &view) const {
  Index length = product(task.b, ArrayRef(view.sizes).drop_front(rowRank));
  // A row of 4-bit elements starts at a whole byte.
  return getStorageBits(view.element) < 8 ? length.roundUp(2) : length;
}

void RowStages::emit(Index begin, Index end) {
  if (!hasGroups())
    return forPoints(task.b, getSizes(), begin, end,
                     [&](ArrayRef<Index> row, Index) { emit(row); });
  forRange(task.b, begin, end, height,
           [&](Index first) { emitGroup(first, (first + height).min(end)); });
}

void RowStages::emitGroup(Index begin, Index end) {
  Builder &b = task.b;
  KernelScope &scope = task.scope;
  LaneBuilder scalar(b, 1);
  auto getElements = [&](Value tensor) {
    return TensorView::getDense(b, elements.lookup(tensor),
                                scope.getView(tensor).element, height);
  };
  Values known;
  for (StageLoops &loops : nests) {
    forPoints(b, getSizes(), begin, end, [&](ArrayRef<Index> row, Index flat) {
      Index place = flat - begin;
      for (Value tensor : kept)
        scope.getView(tensor).offset =
            place * measureRow(scope.getView(tensor));
      for (Value tensor : known)
        scope.keepInRegister(tensor,
                             scalar.load(getElements(tensor), place).value);
      for (auto [result, element] :
           llvm::zip(loops.getRoot()->getResults(), loops.emitRow(row))) {
        scalar.store(getElements(result), place, element);
        known.push_back(result);
      }
    });
  }
}

void RowStages::emit(ArrayRef<Index> row) {
  for (StageLoops &loops : nests)
    for (auto [result, element] :
         llvm::zip(loops.getRoot()->getResults(), loops.emitRow(row)))
      task.scope.keepInRegister(result, element);
}

} // namespace tercet::cpu
