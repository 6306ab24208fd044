#include "compiler/codegen/gpu/TeamKernel.h"

#include "compiler/codegen/Bits.h"
#include "compiler/codegen/KernelInterface.h"
#include "compiler/codegen/LongSums.h"
#include "compiler/codegen/gpu/GeneralKernel.h"
#include "compiler/codegen/gpu/Widening.h"
#include "compiler/ir/Combiners.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::gpu {
namespace {

constexpr int64_t kWordBytes = 8;

/// The loops from `first` on, with the most contiguous last.
SmallVector<unsigned> orderLoops(const StageShape &shape, unsigned first) {
  auto loops = llvm::to_vector(llvm::seq<unsigned>(first, shape.sizes.size()));
  auto getCost = [&](unsigned loop) {
    return shape.sizes[loop].is(1) ? INT64_MAX
                                   : shape.countGathers(loop, kWarp);
  };
  if (shape.parallelLoops < shape.sizes.size())
    llvm::stable_sort(
        loops, [&](unsigned x, unsigned y) { return getCost(x) > getCost(y); });
  return loops;
}

/// The threads of a block that work on one point: all of them, or one in every
/// `kWarp`.
class Team {
public:
  Team(Launcher &launcher, Index threads, bool hasWholeWarps)
      : launcher(launcher), b(launcher.b), threads(threads),
        hasWholeWarps(hasWholeWarps),
        member(launcher.getThread() / (hasWholeWarps ? 1 : kWarp)),
        members(threads / (hasWholeWarps ? 1 : kWarp)) {}

  /// Divides `loops` among the members. The last runs in `width` lanes. What
  /// is carried, if anything, is the accumulators of the shape's reduction.
  Values
  share(const StageShape &shape, const Point &row, ArrayRef<unsigned> loops,
        int64_t width, ValueRange carried,
        function_ref<Values(const LaneBuilder &, const Point &, ValueRange)>
            body) {
    SmallVector<Index> sizes = shape.sizes;
    sizes[loops.back()] = sizes[loops.back()] / width;
    Point start = row;
    start.resize(sizes.size());
    return forTerms(
        b, TermLoop{member, product(b, pick(sizes, loops)), members},
        ArrayRef(shape.combiners).take_front(carried.size()), shape.chunk,
        carried, [&](ArrayRef<Index> flat, ValueRange values) {
          LaneBuilder lanes(b, width);
          Point point = moveTo(start, sizes, loops, flat[0]);
          Lanes &last = point[loops.back()];
          last = lanes.count(Index(b, last.value) * width,
                             /*isAligned=*/true);
          return body(lanes, point, values);
        });
  }

  /// Gives every member the results at `row`.
  SmallVector<Lanes> reduce(const StageShape &shape, const Point &row,
                            int64_t width) {
    Values partial;
    for (Operation *combiner : shape.combiners)
      partial.push_back(LaneBuilder(b, width).widen(
          Lanes(b.create<arith::ConstantOp>(getNeutralElement(combiner)))));
    partial = share(shape, row, orderLoops(shape, shape.parallelLoops), width,
                    partial, std::bind_front(&StageShape::accumulate, &shape));
    if (launcher.canFail())
      launcher.synchronizeOrLeave(threads);

    Value isEmpty =
        product(b, ArrayRef(shape.sizes).drop_front(shape.parallelLoops))
            .equals(0);
    SmallVector<Lanes> results;
    for (auto [lanes, combiner, init] : llvm::zip(
             partial, shape.combiners, shape.stage.root.getDpsInitsMutable())) {
      Value value = width == 1 ? lanes : b.create<vector::ExtractOp>(lanes, 0);
      for (int64_t lane = 1; lane < width; ++lane)
        value =
            combine(combiner, value, b.create<vector::ExtractOp>(lanes, lane));
      value = combineMembers(combiner, value);
      Value start = shape.scope.read(LaneBuilder(b, 1), init, row).value;
      // Even the neutral element would change the bits of a NaN.
      results.emplace_back(b.createOrFold<arith::SelectOp>(
          isEmpty, start, combine(combiner, start, value)));
    }
    return results;
  }

  void synchronize() {
    launcher.canFail() ? launcher.synchronizeOrLeave(threads)
                       : launcher.synchronize();
  }

  Value isFirst() const { return member.equals(0); }

private:
  Value combine(Operation *combiner, Value x, Value y) {
    return LaneBuilder(b, 1).apply(combiner, {x, y})[0].value;
  }

  Value shuffle(Value value, int64_t mask) {
    Bits bits(b, value);
    auto move = [&](Bits half) {
      return Bits(b, launcher.shuffle(half.resize(32), mask))
          .resize(bits.getWidth());
    };
    Bits moved = move(bits);
    if (bits.getWidth() > 32)
      moved = moved | Value(move(bits >> 32) << 32);
    return moved.as(value.getType());
  }

  Value combineMembers(Operation *combiner, Value value) {
    for (int64_t mask = launcher.traits.mostSubgroup / 2;
         hasWholeWarps && mask > 0; mask /= 2)
      value = branch(
          b, Index(b, mask) < launcher.getSubgroupSize(), value.getType(),
          [&] {
            return Values{combine(combiner, value, shuffle(value, mask))};
          },
          [&] { return Values{value}; })[0];
    Index warp = hasWholeWarps ? launcher.getSubgroupSize() : Index(b, kWarp);
    return branch(
        b, threads.equals(warp), value.getType(), [&] { return Values{value}; },
        [&] { return Values{combineWarps(combiner, value, warp)}; })[0];
  }

  Value combineWarps(Operation *combiner, Value value, Index warp) {
    const Traits &traits = launcher.traits;
    int64_t perWarp = hasWholeWarps ? 1 : kWarp;
    TensorView words = TensorView::getDense(
        b,
        launcher.getShared(0, b.getI64Type(),
                           traits.threads /
                               (hasWholeWarps ? traits.leastSubgroup : 1)),
        b.getI64Type(), {});
    LaneBuilder scalar(b, 1);
    Index thread = launcher.getThread();
    Index lane = thread % perWarp;
    when(b, (thread % warp).equals(lane), [&] {
      scalar.store(words, thread / warp * perWarp + lane, toWord(b, value));
    });
    launcher.synchronize();
    auto read = [&](Index other) {
      return fromWord(b, scalar.load(words, other * perWarp + lane).value,
                      value.getType());
    };
    // The warps' sums are alike in size, so they soon round as one grows.
    constexpr int64_t kChunk = 8;
    Value total = forTerms(
        b, TermLoop{Index(b, 1), threads / warp, Index(b, 1)}, combiner, kChunk,
        read(Index(b, 0)), [&](ArrayRef<Index> other, ValueRange sum) {
          return Values{combine(combiner, sum[0], read(other[0]))};
        })[0];
    launcher.synchronize();
    return total;
  }

  Launcher &launcher;
  Builder &b;
  Index threads;
  bool hasWholeWarps;
  Index member;
  Index members;
};

/// Gives memory to the rows that stages pass on: shared, if they are small.
void placeRows(Launcher &launcher, ArrayRef<StageShape> shapes,
               unsigned rowRank) {
  const Traits &traits = launcher.traits;
  Builder &b = launcher.b;
  int64_t used = traits.threads / traits.leastSubgroup * kWordBytes;
  for (const StageShape &shape : shapes)
    for (Value result : shape.stage.root->getResults()) {
      TensorView &view = launcher.scope.getView(result);
      if (view.memref || view.sizes.size() == rowRank)
        continue;
      int64_t bits = getStorageBits(view.element);
      int64_t count = product(b, ArrayRef(view.sizes).drop_front(rowRank))
                          .getConstant()
                          .value_or(INT64_MAX);
      int64_t bytes = std::max(bits, traits.leastSharedBits) / 8;
      // A store of 4 bits reads the byte, which nothing has written.
      if (!launcher.options.isEnabled(kBufferPromotion) || bits < 8 ||
          count < 0 || count > (traits.sharedBytes - used) / bytes) {
        view.memref =
            launcher.allocateScratch(view.element, product(b, view.sizes));
        continue;
      }
      view.memref = launcher.getShared(used, view.element, count);
      used += static_cast<int64_t>(llvm::alignTo(count * bytes, 16));
      std::fill_n(view.strides.begin(), rowRank, Index(b, 0));
    }
}

/// Whether a stage has loops within a row that threads can divide.
bool isShared(const StageShape &shape, unsigned rowRank) {
  return shape.parallelLoops > rowRank ||
         (shape.sizes.size() > rowRank && !shape.combiners.empty());
}

void emitRowStage(Team &team, const StageShape &shape, const Point &row,
                  int64_t width) {
  KernelScope &scope = shape.scope;
  if (shape.parallelLoops > row.size()) {
    team.share(shape, row, orderLoops(shape, row.size()), width, {},
               [&](const LaneBuilder &lanes, const Point &point, ValueRange) {
                 shape.stage.finish(scope, lanes, point,
                                    computeInOrder(shape, lanes, point));
                 return Values();
               });
    return;
  }
  LaneBuilder scalar(shape.b, 1);
  SmallVector<Lanes> results = isShared(shape, row.size())
                                   ? team.reduce(shape, row, width)
                                   : computeInOrder(shape, scalar, row);
  when(shape.b, team.isFirst(),
       [&] { shape.stage.finish(scope, scalar, row, results); });
  for (auto [result, element] :
       llvm::zip(shape.stage.root->getResults(), results))
    scope.keepInRegister(result, element.value);
}

} // namespace

bool reducesRows(const StageShape &shape) {
  return shape.parallelLoops == 0 ||
         shape.countGathers(orderLoops(shape, shape.parallelLoops).back(),
                            kWarp) <=
             shape.countGathers(shape.parallelLoops - 1, kWarp);
}

void emitRows(Launcher &launcher, MutableArrayRef<StageShape> shapes,
              unsigned rowRank) {
  constexpr int64_t kAccessesPerThread = 4;
  Builder &b = launcher.b;
  placeRows(launcher, shapes, rowRank);
  Widening widening(launcher, 8);
  Index longest(b, 1);
  for (StageShape &shape : shapes)
    if (isShared(shape, rowRank)) {
      widening.add(shape, orderLoops(shape, rowRank).back());
      longest =
          longest.max(product(b, ArrayRef(shape.sizes).drop_front(rowRank)));
    }
  widening.decide();
  widening.forVersions([&](int64_t width) {
    auto rows = ArrayRef(shapes.front().sizes).take_front(rowRank);
    Index threads =
        launcher.fitThreads(longest.ceilDiv(width * kAccessesPerThread));
    launcher.launch(width > 1 ? "wide_rows" : "narrow_rows",
                    {product(b, rows), threads, launcher.traits.threads}, [&] {
                      Team team(launcher, threads, /*hasWholeWarps=*/true);
                      Point row(ArrayRef(unflatten(launcher.getBlock(), rows)));
                      for (const StageShape &shape : shapes) {
                        emitRowStage(team, shape, row, width);
                        if (shape.parallelLoops > rowRank &&
                            &shape != &shapes.back())
                          team.synchronize();
                      }
                    });
  });
}

void emitColumns(Launcher &launcher, StageShape &shape) {
  constexpr int64_t kWarpsToFillMultiprocessor = 32, kLeastTerms = 8;
  Builder &b = launcher.b;
  auto sizes = ArrayRef(shape.sizes).take_front(shape.parallelLoops);
  Index points = product(b, sizes);
  Index terms = product(b, ArrayRef(shape.sizes).drop_front(sizes.size()));
  Index blocks = points.ceilDiv(kWarp);
  Index threads = launcher.fitThreads(
      (launcher.countMultiprocessors() * kWarpsToFillMultiprocessor)
          .ceilDiv(blocks.max(1))
          .min(terms / kLeastTerms)
          .max(1) *
      kWarp);
  launcher.launch("columns", {blocks, threads, launcher.traits.threads}, [&] {
    Team team(launcher, threads, /*hasWholeWarps=*/false);
    Index flat = launcher.getBlock() * kWarp + launcher.getThread() % kWarp;
    // Lanes past the end repeat the last point, to keep to the barriers.
    Point point(ArrayRef(unflatten(flat.min(points - 1), sizes)));
    SmallVector<Lanes> results = team.reduce(shape, point, 1);
    when(b, both(b, team.isFirst(), flat < points), [&] {
      shape.stage.finish(shape.scope, LaneBuilder(b, 1), point, results);
    });
  });
}

} // namespace tercet::gpu
