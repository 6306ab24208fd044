#include "compiler/codegen/gpu/LongRows.h"

#include "compiler/codegen/KernelInterface.h"
#include "compiler/codegen/gpu/GeneralKernel.h"
#include "compiler/codegen/gpu/TeamKernel.h"
#include "compiler/codegen/gpu/Widening.h"
#include "compiler/ir/Combiners.h"
#include "compiler/ir/Threshold.h"

using namespace mlir;

namespace tercet::gpu {
namespace {

constexpr int64_t kThreads = 256;
/// One block takes a shorter row in less time than a few launches do.
constexpr Threshold kLongRow{"points of a long row", 16 << 10, 32};
constexpr Threshold kLeastPart{"terms in a part of a row", 2 * kThreads, 4};

bool isReduction(const StageShape &shape) {
  return shape.parallelLoops < shape.sizes.size();
}

void emitSharedReduction(Launcher &launcher, StageShape &shape) {
  constexpr int64_t kBlocksToFillMultiprocessor = 2;
  Builder &b = launcher.b;
  auto sizes = ArrayRef(shape.sizes).take_front(shape.parallelLoops);
  Index rows = product(b, sizes),
        terms = product(b, ArrayRef(shape.sizes).drop_front(sizes.size()));
  Index parts = (launcher.countMultiprocessors() * kBlocksToFillMultiprocessor)
                    .ceilDiv(rows.max(1))
                    .min(terms / kLeastPart.get(b.getContext()))
                    .min(kThreads)
                    .max(1);
  SmallVector<Index> extents = {rows, {b, std::ssize(shape.combiners)}, parts};
  TensorView words = TensorView::getDense(
      b, launcher.allocateScratch(b.getI64Type(), product(b, extents).max(1)),
      b.getI64Type(), extents);
  Value counters = launcher.getCounters();
  LaneBuilder scalar(b, 1);

  auto reduce = [&](int64_t width) {
    Index row = launcher.getBlock() / parts, part = launcher.getBlock() % parts,
          thread = launcher.getThread();
    auto locate = [&](size_t result, Index which) {
      return scalar.getAddress(
          words, {row, Index(b, static_cast<int64_t>(result)), which});
    };
    Point point(ArrayRef(unflatten(row, sizes)));
    Team team(launcher, {b, kThreads}, Team::Kind::Block);
    team.joinOthers(part, parts);
    Values folded = team.fold(shape, point, width);
    when(b, thread.equals(0), [&] {
      for (auto [i, value] : llvm::enumerate(folded))
        scalar.store(words, locate(i, part), toWord(b, value));
    });
    when(b,
         launcher.isLastBlock(counters, row, parts, countTeamBytes(launcher)),
         [&] {
           for (auto [i, value, combiner] :
                llvm::enumerate(folded, shape.combiners)) {
             Value word = scalar.load(words, locate(i, thread % parts)).value;
             value = team.combineMembers(
                 combiner,
                 b.create<arith::SelectOp>(
                     thread < parts, fromWord(b, word, value.getType()),
                     b.create<arith::ConstantOp>(getNeutralElement(combiner))));
           }
           when(b, thread.equals(0), [&] {
             shape.stage.finish(shape.scope, scalar, point,
                                team.addStart(shape, point, folded));
           });
         });
  };
  Widening widening(launcher, 8);
  widening.add(shape, orderLoops(shape, shape.parallelLoops).back());
  widening.decide();
  widening.forVersions([&](int64_t width) {
    launcher.launch("long_rows", {rows * parts, {b, kThreads}, kThreads},
                    [&] { reduce(width); });
  });
}

void emitStageByStage(Launcher &launcher, MutableArrayRef<StageShape> shapes) {
  SmallVector<TensorView *> borrowed;
  for (StageShape &shape : shapes) {
    for (Value result : shape.stage.getLast()->getResults())
      if (TensorView &view = launcher.scope.getView(result); !view.memref) {
        view.memref = launcher.allocateScratch(
            view.element, product(launcher.b, view.sizes).max(1));
        borrowed.push_back(&view);
      }
    isReduction(shape) && !shape.combiners.empty()
        ? emitSharedReduction(launcher, shape)
        : emitPoints(launcher, shape);
  }
  for (TensorView *view : borrowed)
    view->memref = {};
}

} // namespace

bool emitRowsOfAnyLength(Launcher &launcher, MutableArrayRef<StageShape> shapes,
                         unsigned rowRank) {
  Builder &b = launcher.b;
  Value spreads = flag(b, false);
  auto isLong = [&](const StageShape &shape) {
    return isReduction(shape) && !shape.combiners.empty() &&
           product(b, ArrayRef(shape.sizes).drop_front(rowRank))
                   .getConstant()
                   .value_or(0) >= kLongRow.get(b.getContext());
  };
  if (launcher.options.isEnabled(kSplitReduction) &&
      launcher.options.isEnabled(kLastBlock) && !launcher.canFail() &&
      !launcher.getThreadsInBlock() && llvm::any_of(shapes, isLong))
    spreads = product(b, ArrayRef(shapes[0].sizes).take_front(rowRank)) <=
              (launcher.countMultiprocessors() / 4).min(abi::kCounters);
  ifElse(
      b, spreads, [&] { emitStageByStage(launcher, shapes); },
      [&] { emitRows(launcher, shapes, rowRank); });
  return !matchPattern(spreads, m_Zero());
}

} // namespace tercet::gpu
