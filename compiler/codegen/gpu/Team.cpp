#include "compiler/codegen/gpu/Team.h"

#include "compiler/codegen/Bits.h"
#include "compiler/codegen/KernelInterface.h"
#include "compiler/codegen/LongSums.h"
#include "compiler/ir/Combiners.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::gpu {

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

int64_t countTeamBytes(const Launcher &launcher) {
  constexpr int64_t kWordBytes = 8;
  return launcher.traits.threads / launcher.traits.leastSubgroup * kWordBytes;
}

Team::Team(Launcher &launcher, Index threads, Kind kind)
    : launcher(launcher), b(launcher.b), threads(threads), kind(kind),
      member(b, 0), members(b, 1) {
  if (kind == Kind::Thread)
    return;
  int64_t apart = kind == Kind::Lane ? kWarp : 1;
  member = launcher.getThread() / apart;
  members = threads / apart;
}

void Team::joinOthers(Index position, Index count) {
  member = position * members + member;
  members = members * count;
}

Values Team::share(const StageShape &shape, const Point &row,
                   ArrayRef<unsigned> loops, int64_t width, ValueRange carried,
                   Body body) {
  SmallVector<Index> sizes = shape.sizes;
  sizes[loops.back()] = sizes[loops.back()] / width;
  Point start = row;
  start.resize(sizes.size());
  return forTerms(b, TermLoop{member, product(b, pick(sizes, loops)), members},
                  ArrayRef(shape.combiners).take_front(carried.size()),
                  shape.chunk, carried,
                  [&](ArrayRef<Index> flat, ValueRange values) {
                    LaneBuilder lanes(b, width);
                    Point point = moveTo(start, sizes, loops, flat[0]);
                    Lanes &last = point[loops.back()];
                    last = lanes.count(Index(b, last.value) * width,
                                       /*isAligned=*/true);
                    return body(lanes, point, values);
                  });
}

Values Team::fold(const StageShape &shape, const Point &row, int64_t width) {
  Values partial;
  for (Operation *combiner : shape.combiners)
    partial.push_back(LaneBuilder(b, width).widen(
        Lanes(b.create<arith::ConstantOp>(getNeutralElement(combiner)))));
  partial = share(shape, row, orderLoops(shape, shape.parallelLoops), width,
                  partial, std::bind_front(&StageShape::accumulate, &shape));
  if (launcher.canFail())
    synchronize();
  Values results;
  for (auto [lanes, combiner] : llvm::zip(partial, shape.combiners)) {
    Value value = width == 1 ? lanes : b.create<vector::ExtractOp>(lanes, 0);
    for (int64_t lane = 1; lane < width; ++lane)
      value =
          combine(combiner, value, b.create<vector::ExtractOp>(lanes, lane));
    results.push_back(combineMembers(combiner, value));
  }
  return results;
}

SmallVector<Lanes> Team::addStart(const StageShape &shape, const Point &row,
                                  ValueRange folded) {
  Value isEmpty =
      product(b, ArrayRef(shape.sizes).drop_front(shape.parallelLoops))
          .equals(0);
  SmallVector<Lanes> results;
  for (auto [value, combiner, init] : llvm::zip(
           folded, shape.combiners, shape.stage.root.getDpsInitsMutable())) {
    Value start = shape.scope.read(LaneBuilder(b, 1), init, row).value;
    // Even the neutral element would change the bits of a NaN.
    results.emplace_back(b.createOrFold<arith::SelectOp>(
        isEmpty, start, combine(combiner, start, value)));
  }
  return results;
}

void Team::synchronize() {
  if (kind != Kind::Thread)
    launcher.canFail() ? launcher.synchronizeOrLeave(threads)
                       : launcher.synchronize();
}

Value Team::combine(Operation *combiner, Value x, Value y) {
  return LaneBuilder(b, 1).apply(combiner, {x, y})[0].value;
}

Value Team::shuffle(Value value, int64_t mask) {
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

Value Team::combineMembers(Operation *combiner, Value value) {
  if (kind == Kind::Thread)
    return value;
  bool hasWholeWarps = kind == Kind::Block;
  for (int64_t mask = launcher.traits.mostSubgroup / 2;
       hasWholeWarps && mask > 0; mask /= 2)
    value = branch(
        b, Index(b, mask) < launcher.getSubgroupSize(), value.getType(),
        [&] { return Values{combine(combiner, value, shuffle(value, mask))}; },
        [&] { return Values{value}; })[0];
  Index warp = hasWholeWarps ? launcher.getSubgroupSize() : Index(b, kWarp);
  return branch(
      b, threads.equals(warp), value.getType(), [&] { return Values{value}; },
      [&] { return Values{combineWarps(combiner, value, warp)}; })[0];
}

Value Team::combineWarps(Operation *combiner, Value value, Index warp) {
  const Traits &traits = launcher.traits;
  bool hasWholeWarps = kind == Kind::Block;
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

} // namespace tercet::gpu
