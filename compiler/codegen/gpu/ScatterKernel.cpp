// Every element of the destination belongs to one thread, which applies the
// updates of that element in order. So the result is the same on every run.
//
// Threads divide the dimensions along which updates cannot meet. Where many
// index vectors can, they are sorted by their starts, and each run of equal
// ones has threads of its own.

#include "compiler/codegen/gpu/ScatterKernel.h"

#include "compiler/codegen/ScatterSteps.h"
#include "compiler/codegen/gpu/Sort.h"
#include "compiler/codegen/gpu/Widening.h"
#include "compiler/ir/Kernel.h"
#include "compiler/ir/Threshold.h"

using namespace mlir;

namespace tercet::gpu {
namespace {

/// So few index vectors take less time in order than the launches of a sort.
constexpr Threshold kMaxUnsorted{"unsorted indices", 16, 1};
/// So few take less time for each thread to check than a launch does.
constexpr int64_t kMostCheckedByAll = 8;
/// The key of a window that is out of range.
constexpr int64_t kDropped = INT64_MAX - 1;

class ScatterKernel {
public:
  ScatterKernel(Launcher &launcher, ScatterOp op)
      : launcher(launcher), b(launcher.b), op(op),
        shape(launcher.scope,
              {op.getUpdates().getDefiningOp<linalg::GenericOp>(), {}},
              op.getUpdateDims().size()) {
    ArrayRef<int64_t> targets = op.getUpdateDims();
    bool mayMeet = !op.getUniqueIndices() && llvm::is_contained(targets, -1);
    for (auto [dim, target] : llvm::enumerate(targets)) {
      bool isBatch = llvm::is_contained(op.getBatchDims(), dim);
      if (mayMeet &&
          (target == -1 || llvm::is_contained(op.getIndexDims(), target))) {
        (isBatch ? orderedBatch : orderedWindow).push_back(dim);
        continue;
      }
      free.push_back(dim);
      if (isBatch)
        freeBatch.push_back(dim);
    }
  }

  StringRef emit() {
    areChecksInline = flag(b, false);
    if (op.getDropOutOfRange()) {
      write();
    } else if (launcher.getThreadsInBlock()) {
      checkAll();
      write();
    } else {
      checkAndWrite();
    }
    return lists                  ? "scatter by sorting"
           : orderedBatch.empty() ? "scatter without conflicts"
                                  : "scatter in order";
  }

private:
  Index count(ArrayRef<unsigned> dims) {
    return product(b, pick(shape.sizes, dims));
  }

  ScatterSteps::Start readStart(ScatterSteps &steps, const Point &point) {
    LaneBuilder scalar(b, 1);
    return steps.readStart(scalar, steps.findIndexVector(scalar, point));
  }

  void checkAll() {
    ScatterSteps steps(launcher.scope, op);
    forRange(b, 0, steps.countIndexVectors(), 1,
             [&](Index vector) { steps.check(vector); });
  }

  void checkAndWrite() {
    ScatterSteps steps(launcher.scope, op);
    Index vectors = steps.countIndexVectors();
    areChecksInline =
        both(b, flag(b, launcher.options.isEnabled(kLaunchFusion)),
             both(b, vectors <= kMostCheckedByAll,
                  Index(b, 0) < countElements(b, shape.sizes)));
    // A part of a compound kernel is called once, for both.
    Value isOnce = flag(b, !launcher.kernel->hasAttr(kChecksFirstAttr));
    Value isChecking = launcher.host.isChecking();
    when(b, both(b, either(b, isOnce, isChecking), negate(b, areChecksInline)),
         [&] {
           launcher.launchPoints("check", vectors, [&](ArrayRef<Index> at) {
             steps.check(at[0]);
           });
         });
    when(b, negate(b, isChecking), [&] { write(); });
  }

  /// Makes a list of index vectors for each point of `freeBatch`.
  void sort() {
    ScatterSteps steps(launcher.scope, op);
    Index length = count(orderedBatch);
    isSorted =
        both(b, flag(b, steps.hasKeys() && !launcher.getThreadsInBlock()),
             Index(b, kMaxUnsorted.get(b.getContext())) < length);
    if (matchPattern(isSorted, m_Zero()))
      return;
    lists.emplace(launcher, isSorted, count(freeBatch), length,
                  [&](Index list, Index position) {
                    Point point = moveTo(Point(shape.sizes.size()), shape.sizes,
                                         freeBatch, list);
                    ScatterSteps::Start start =
                        readStart(steps, moveTo(point, shape.sizes,
                                                orderedBatch, position));
                    return Index(b, start.key.value)
                        .onlyIf(start.isInRange.value, kDropped);
                  });
  }

  void write() {
    sort();
    Widening widening(launcher);
    if (!free.empty() && !llvm::is_contained(freeBatch, free.back())) {
      int64_t target = op.getUpdateDims()[free.back()];
      if (target == op.getType().getRank() - 1 &&
          !llvm::is_contained(op.getIndexDims(), target)) {
        widening.add(shape, free.back());
        widening.add(launcher.scope.getView(op.getResult()));
      }
    }
    widening.decide();
    widening.forVersions([&](int64_t width) {
      ScatterSteps steps(launcher.scope, op);
      SmallVector<Index> sizes = {count(orderedBatch).onlyIf(isSorted, 1)};
      sizes.append(pick(shape.sizes, free));
      sizes.back() = sizes.back() / width;
      launcher.launchPoints(
          width > 1 ? "wide" : "narrow", sizes, [&](ArrayRef<Index> at) {
            when(b, areChecksInline, [&] { checkAll(); });
            writeRun(steps, LaneBuilder(b, width), at[0], at.drop_front());
          });
    });
  }

  /// The end of the run that starts at `rank`, which is empty if none does.
  Index findEnd(Index list, Index rank, Index length) {
    Index key = lists->getKey(list, rank);
    Value isRepeated = both(b, Index(b, 0) < rank,
                            lists->getKey(list, (rank - 1).max(0)).equals(key));
    Index end =
        rank.onlyIf(either(b, isRepeated, key.equals(kDropped)), length);
    return lists->search(list, rank, end, key + 1);
  }

  void writeRun(ScatterSteps &steps, const LaneBuilder &lanes, Index rank,
                ArrayRef<Index> indices) {
    Point point(shape.sizes.size());
    Index list(b, 0);
    for (auto [dim, index] : llvm::zip(free, indices)) {
      point[dim] = dim == free.back()
                       ? lanes.count(index * lanes.width, /*isAligned=*/true)
                       : index;
      if (llvm::is_contained(freeBatch, dim))
        list = list * shape.sizes[dim] + index;
    }
    auto ifSorted = [&](function_ref<Index()> get, Index otherwise) {
      return Index(b, branch(
                          b, isSorted, b.getIndexType(),
                          [&] { return Values{get()}; },
                          [&] { return Values{otherwise}; })[0]);
    };
    Index length = count(orderedBatch);
    Index end = ifSorted([&] { return findEnd(list, rank, length); }, length);
    forRange(b, rank, end, 1, [&](Index i) {
      Point window =
          moveTo(point, shape.sizes, orderedBatch,
                 ifSorted([&] { return lists->getPosition(list, i); }, i));
      ScatterSteps::Start start = readStart(steps, window);
      when(b, start.isInRange.value, [&] {
        forLoops(b, window, shape.sizes, orderedWindow, {},
                 [&](const Point &at, ValueRange) {
                   steps.write(lanes, steps.getAddress(lanes, start.offset, at),
                               steps.computeUpdate(lanes, at));
                   return Values();
                 });
      });
    });
  }

  Launcher &launcher;
  Builder &b;
  ScatterOp op;
  StageShape shape;
  /// Dimensions of the updates. Updates that differ in a free one never meet.
  SmallVector<unsigned> free, freeBatch, orderedBatch, orderedWindow;
  Value isSorted, areChecksInline;
  std::optional<SortedLists> lists;
};

} // namespace

bool canScatterInBlock(Launcher &launcher, ScatterOp op) {
  int64_t vectors = 1;
  for (int64_t dim : op.getBatchDims())
    vectors *= launcher.scope.getView(op.getUpdates())
                   .sizes[dim]
                   .getConstant()
                   .value_or(1);
  return vectors <= kMostCheckedByAll;
}

StringRef emitScatter(Launcher &launcher, ScatterOp op) {
  return ScatterKernel(launcher, op).emit();
}

} // namespace tercet::gpu
