// Every element of the destination belongs to one task, which applies the
// updates of that element in order. So nothing is locked or sorted, and the
// result is the same at any thread count.
//
// Tasks divide the dimensions along which updates cannot meet. Where that gives
// too few, they also divide the starts into classes by a hash: each task reads
// all the indices, and applies the windows of its own class.

#include "backends/cpu/codegen/ScatterKernel.h"

#include "compiler/codegen/Bits.h"
#include "compiler/codegen/KernelInterface.h"
#include "compiler/codegen/ScatterSteps.h"
#include "compiler/codegen/StageLoops.h"
#include "compiler/ir/Threshold.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::cpu {
namespace {

using Dims = SmallVector<unsigned>;
using Point = SmallVector<Lanes>;

constexpr int64_t kTasksPerThread = 4;
/// Index vectors are read this many at a time, with a bit of a word for each.
constexpr int64_t kBlock = 64;
/// A window is not cut into shorter pieces than this, in elements.
constexpr Threshold kMinPiece{"piece of a window", 1024, 4};
/// In the units of `StageLoops::getWorkPerPoint`.
constexpr int64_t kCheckCost = 8, kStartCost = 64;

/// The dimensions of the updates, by their place in the loop nest.
struct Nest {
  explicit Nest(ScatterOp op);

  /// Divided among tasks.
  Dims outer;
  /// Batch dimensions that run in order.
  Dims ordered;
  /// The batch dimension whose indices are read in blocks.
  std::optional<unsigned> staged;
  /// Within one window. The last runs in vectors.
  Dims inner;
  /// For each dimension, whether updates that differ in it never meet.
  SmallVector<bool> isFree;
};

Nest::Nest(ScatterOp op) {
  ArrayRef<int64_t> targets = op.getUpdateDims();
  bool mayMeet = !op.getUniqueIndices() && llvm::is_contained(targets, -1);
  for (auto [dim, target] : llvm::enumerate(targets)) {
    isFree.push_back(
        !mayMeet ||
        (target != -1 && !llvm::is_contained(op.getIndexDims(), target)));
    bool isLast = dim + 1 == targets.size();
    if (!llvm::is_contained(op.getBatchDims(), dim))
      (isLast || llvm::is_contained(isFree, false) ? inner : outer)
          .push_back(dim);
    else if (isLast)
      staged = dim;
    else
      (isFree.back() ? outer : ordered).push_back(dim);
  }
  if (!staged && !ordered.empty())
    staged = ordered.pop_back_val();
}

/// The first of the last dimensions of the updates that walk the destination as
/// one would.
unsigned findContiguousRun(ScatterOp op) {
  ArrayRef<int64_t> targets = op.getUpdateDims();
  ArrayRef<int64_t> extents = op.getUpdates().getType().getShape();
  auto isPlain = [&](unsigned dim) {
    return !llvm::is_contained(op.getBatchDims(), dim) &&
           !llvm::is_contained(op.getIndexDims(), targets[dim]);
  };
  unsigned first = std::max<size_t>(targets.size(), 1) - 1;
  while (first > 0 && isPlain(first) && isPlain(first - 1) &&
         targets[first - 1] + 1 == targets[first] &&
         !ShapedType::isDynamic(extents[first]) &&
         extents[first] == op.getType().getDimSize(targets[first]))
    --first;
  return first;
}

class ScatterKernel {
public:
  ScatterKernel(Task &task, ScatterOp op, int64_t vectorWidth)
      : task(task), b(task.b), op(op), steps(task.scope, op), nest(op),
        width(vectorWidth), piece(b, 0) {
    auto producer = op.getUpdates().getDefiningOp<linalg::GenericOp>();
    if (!KernelScope::isVectorizable(producer))
      width = 1;
    StageLoops loops(task.scope, {producer, {}}, findContiguousRun(op), width);
    llvm::append_range(sizes, loops.getParallelSizes());
    for (Index size : sizes)
      ranges.emplace_back(Index(b, 0), size);
    Index window = product(b, getSizes(nest.inner));
    Index starts = product(b, getSizes(nest.outer)) *
                   product(b, getSizes(nest.ordered)) *
                   (nest.staged ? sizes[*nest.staged] : Index(b, 1));
    wanted = task.countTasks(
        starts * (window * loops.getWorkPerPoint() + kStartCost),
        kTasksPerThread);
    divideWork(window);
  }

  void emit() {
    if (nest.staged) {
      addresses = allocateBlock(b.getIndexType());
      if (nest.inner.empty())
        updates = allocateBlock(op.getType().getElementType());
    }
    Value checks = task.isChecking();
    Index vectors = steps.countIndexVectors();
    Index writes = product(b, units).onlyIf(steps.canFit(), 0);
    auto [begin, end] =
        task.share(vectors.ceilDiv(kBlock).onlyIf(checks, writes),
                   task.countTasks(vectors * kCheckCost, kTasksPerThread)
                       .onlyIf(checks, *wanted));
    branch(
        b, checks, {},
        [&] {
          checkIndices(begin * kBlock, (end * kBlock).min(vectors), vectors);
          return Values();
        },
        [&] {
          forPoints(b, units, begin, end,
                    [&](ArrayRef<Index> unit, Index) { runUnit(unit); });
          return Values();
        });
  }

private:
  SmallVector<Index> getSizes(ArrayRef<unsigned> dims) const {
    return llvm::map_to_vector(dims, [&](unsigned dim) { return sizes[dim]; });
  }

  TensorView allocateBlock(Type element) {
    Index size(b, kBlock);
    return TensorView::getDense(b, task.allocateScratch(element, size), element,
                                size);
  }

  /// A unit of work is a point of the outer dimensions, a piece of one more
  /// dimension, and a class.
  void divideWork(Index window) {
    units = getSizes(nest.outer);
    Index points = product(b, units).max(1);
    const unsigned *found = llvm::find_if(nest.inner, [&](unsigned dim) {
      return nest.isFree[dim] && !sizes[dim].is(1);
    });
    if (found != nest.inner.end())
      divided = *found;
    else if (nest.staged && nest.isFree[*nest.staged])
      divided = nest.staged;

    Index pieces(b, 1);
    if (divided) {
      Index size = sizes[*divided];
      bool isStaged = divided == nest.staged;
      Index most =
          isStaged ? size / kBlock : window / kMinPiece.get(b.getContext());
      piece = size.ceilDiv(wanted->ceilDiv(points).min(most).max(1)).max(1);
      // Each element is then computed by the same code, however the rest is
      // cut.
      if (isStaged || *divided == nest.inner.back())
        piece = piece.roundUp(kBlock);
      pieces = size.ceilDiv(piece);
    }
    Index classes(b, 1);
    if (nest.staged && steps.hasKeys())
      classes = (wanted->min(task.threads) / (points * pieces).max(1)).max(1);
    units.append({pieces, classes});
  }

  VectorLoop getVectors(Index begin, Index end, Index extent,
                        int64_t unroll) const {
    auto needed = static_cast<int64_t>(llvm::PowerOf2Ceil(
        std::clamp<int64_t>(extent.getConstant().value_or(width), 1, width)));
    return {begin, end, extent, needed, unroll, /*isAligned=*/true};
  }

  /// Folds a word from each vector of `loop` into one, with `or`.
  Bits collect(const VectorLoop &loop,
               function_ref<Value(const LaneBuilder &, Lanes)> body) {
    auto step = [&](const LaneBuilder &lanes, Lanes index, ValueRange word) {
      return Values{Bits(b, word[0]) | body(lanes, index)};
    };
    Values word = {b.create<arith::ConstantOp>(b.getI64IntegerAttr(0))};
    return {b, loop.emitRest(b, loop.emitWidePart(b, word, step), step)[0]};
  }

  /// A word with a bit for each active lane in which `condition` holds.
  Bits toBits(const LaneBuilder &lanes, Lanes condition) {
    Value bits = lanes.restrict(condition);
    if (lanes.width > 1)
      bits = b.create<vector::ExtractOp>(
          b.create<vector::BitCastOp>(
              VectorType::get(1, b.getIntegerType(lanes.width)), bits),
          0);
    return Bits(b, bits).resize(kBlock);
  }

  void checkIndices(Index begin, Index end, Index count) {
    Bits bad =
        collect(getVectors(begin, end, count, 1),
                [&](const LaneBuilder &lanes, Lanes vector) {
                  Bits good(b, steps.readStart(lanes, vector).isInRange.value);
                  return toBits(lanes, Lanes(good ^ 1));
                });
    when(b, Bits(b, bad.equals(0)) ^ 1, [&] {
      forRange(b, begin, end, 1, [&](Index vector) { steps.check(vector); });
    });
  }

  void forDims(ArrayRef<unsigned> dims, Point &point,
               function_ref<void()> body) {
    if (dims.empty()) {
      body();
      return;
    }
    auto [begin, end] = ranges[dims.front()];
    forRange(b, begin, end, 1, [&](Index i) {
      point[dims.front()] = i;
      forDims(dims.drop_front(), point, body);
    });
  }

  void runUnit(ArrayRef<Index> unit) {
    Point point(sizes.size(), Index(b, 0));
    for (auto [dim, index] : llvm::zip(nest.outer, unit))
      point[dim] = index;
    if (divided) {
      Index begin = unit[nest.outer.size()] * piece;
      ranges[*divided] = {begin, (begin + piece).min(sizes[*divided])};
    }
    if (!nest.staged) {
      LaneBuilder scalar(b, 1);
      ScatterSteps::Start start =
          steps.readStart(scalar, steps.findIndexVector(scalar, point));
      when(b, start.isInRange.value, [&] { writeWindow(start.offset, point); });
      return;
    }
    forDims(nest.ordered, point, [&] {
      auto [begin, end] = ranges[*nest.staged];
      forRange(b, begin, end, kBlock, [&](Index first) {
        Bits chosen =
            stageBlock(point, first, (first + kBlock).min(end), unit.back());
        writeBlock(point, first, chosen);
      });
    });
  }

  /// Starts that lie close together are in one class, so that tasks seldom
  /// share or prefetch each other's cache lines.
  Value isInClass(const LaneBuilder &lanes, Lanes key, Index which) {
    constexpr uint64_t kGoldenRatio = 0x9E3779B1;
    constexpr Threshold kLarge{"large destination", 1 << 16, 64};
    auto narrow = [&](Lanes index) -> Value {
      Value all = lanes.widen(index);
      return b.create<arith::IndexCastOp>(
          withElement(all.getType(), b.getI32Type()), all);
    };
    Index elements = product(b, task.scope.getView(op.getResult()).sizes);
    Index neighbourBits =
        Index(b, 7).onlyIf(elements < kLarge.get(b.getContext()), 10);
    Bits hash =
        (Bits(b, narrow(key)) >> narrow(neighbourBits)) * kGoldenRatio >> 16;
    return (hash * narrow(units.back()) >> 16).equals(narrow(which));
  }

  /// Reads a block of index vectors, and gives a bit for each that this task is
  /// to apply. Where a window is one element, computes the updates too.
  Bits stageBlock(Point point, Index begin, Index end, Index which) {
    unsigned dim = *nest.staged;
    return collect(
        getVectors(begin, end, sizes[dim], 1),
        [&](const LaneBuilder &lanes, Lanes index) {
          point[dim] = index;
          ScatterSteps::Start start =
              steps.readStart(lanes, steps.findIndexVector(lanes, point));
          LaneBuilder all(b, lanes.width);
          Index slot = Index(b, index.value) - begin;
          if (updates) {
            start.offset = steps.getAddress(lanes, start.offset, point);
            all.store(*updates, all.count(slot),
                      steps.computeUpdate(lanes, point));
          }
          all.store(*addresses, all.count(slot), start.offset);
          Value chosen = lanes.widen(start.isInRange);
          if (!units.back().is(1))
            chosen = both(b, chosen, isInClass(lanes, start.key, which));
          return toBits(lanes, chosen) << toWord(b, slot);
        });
  }

  /// Walks the set bits, since a branch on each would be unpredictable.
  void writeBlock(Point point, Index begin, Bits chosen) {
    auto toIndex = [&](Value word) {
      return Index(b, fromWord(b, word, b.getIndexType()));
    };
    LaneBuilder scalar(b, 1);
    forRange(b, 0, toIndex(b.create<math::CtPopOp>(Value(chosen))), 1,
             Value(chosen), [&](Index, ValueRange left) {
               Index slot =
                   toIndex(b.create<math::CountTrailingZerosOp>(left[0]));
               Lanes address = scalar.load(*addresses, slot);
               point[*nest.staged] = begin + slot;
               if (updates)
                 steps.write(scalar, address, scalar.load(*updates, slot));
               else
                 writeWindow(address, point);
               return Values{(Bits(b, left[0]) - 1) & left[0]};
             });
  }

  void writeWindow(Lanes offset, Point point) {
    auto write = [&](const LaneBuilder &lanes) {
      steps.write(lanes, steps.getAddress(lanes, offset, point),
                  steps.computeUpdate(lanes, point));
    };
    if (nest.inner.empty()) {
      write(LaneBuilder(b, 1));
      return;
    }
    unsigned last = nest.inner.back();
    forDims(ArrayRef(nest.inner).drop_back(), point, [&] {
      getVectors(ranges[last].first, ranges[last].second, sizes[last], 2)
          .emit(b, [&](const LaneBuilder &lanes, Lanes index) {
            point[last] = index;
            write(lanes);
          });
    });
  }

  Task &task;
  Builder &b;
  ScatterOp op;
  ScatterSteps steps;
  Nest nest;
  int64_t width;
  /// Dimensions that walk memory as one have been merged into the last.
  SmallVector<Index> sizes;
  /// The part of each dimension that the current unit covers.
  SmallVector<std::pair<Index, Index>> ranges;
  /// How many tasks the writing is worth.
  std::optional<Index> wanted;
  SmallVector<Index> units;
  std::optional<unsigned> divided;
  Index piece;
  /// Of the current block.
  std::optional<TensorView> addresses, updates;
};

} // namespace

void emitScatterKernel(Task &task, ScatterOp op, int64_t width) {
  ScatterKernel(task, op, width).emit();
}

} // namespace tercet::cpu
