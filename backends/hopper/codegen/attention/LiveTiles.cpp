#include "backends/hopper/codegen/attention/LiveTiles.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tercet::hopper {

/// The first number below `count` for which `holds` does, or else `count`.
static Index findFirst(Builder &b, Index count,
                       function_ref<Value(Index)> holds) {
  auto loop = b.create<scf::WhileOp>(
      b.getIndexType(), Value(Index(b, 0)),
      [&](OpBuilder &, Location, ValueRange state) {
        Index i(b, state[0]);
        Value goesOn = branch(
            b, i < count, b.getI1Type(),
            [&] { return Values{negate(b, holds(i))}; },
            [&] { return Values{flag(b, false)}; })[0];
        b.create<scf::ConditionOp>(goesOn, state);
      },
      [&](OpBuilder &, Location, ValueRange state) {
        b.create<scf::YieldOp>(Value(Index(b, state[0]) + 1));
      });
  return {b, Value(loop.getResult(0))};
}

LiveTiles::LiveTiles(HopperLauncher &launcher, const FlashPlan &plan,
                     ScoreMask mask, Index matrix, Index firstRow, Index tiles)
    : launcher(launcher), b(launcher.b), plan(plan), mask(std::move(mask)),
      matrix(matrix), firstRow(firstRow), tiles(tiles),
      keys(plan.layout.first.count(1)) {}

Value LiveTiles::getScore(Index key, Value product) const {
  gpu::Point at = point;
  at[plan.attention.scoreProduct.n] = key;
  return plan.layout.getScore(at, product);
}

void LiveTiles::startRow(Index row, Value sizes, Value greatestOfKeys) {
  auto multiplyAdd = [&](Value x, float factor, float addend) -> Value {
    return b.create<math::FmaOp>(
        x, b.create<arith::ConstantOp>(b.getF32FloatAttr(factor)),
        b.create<arith::ConstantOp>(b.getF32FloatAttr(addend)));
  };
  const gpu::Matmul &first = plan.layout.first;
  point = plan.layout.getPoint(first, matrix, firstRow + row);
  bound =
      multiplyAdd(b.create<arith::MulFOp>(sizes, greatestOfKeys),
                  ScoreMask::kBoundSlack, std::numeric_limits<float>::min());
  auto getLeast = [&](Index key) -> Value {
    Value least = getScore(key, b.create<arith::NegFOp>(bound));
    return mask.rises
               ? least
               : b.create<arith::MinimumFOp>(least, getScore(key, bound));
  };
  // Few masks hide both the first key and the query's own.
  Index query(b, point[first.sides[0].ownLoops[0]].value);
  Value floor = b.create<arith::MaximumFOp>(
      getLeast(Index(b, 0)), getLeast((query + keys - first.count(0)).max(0)));
  limit = b.create<arith::SubFOp>(
      floor, multiplyAdd(b.create<math::AbsFOp>(floor),
                         ScoreMask::kRoundingShare, ScoreMask::kLeastGap));
}

Value LiveTiles::isLive(Index key) const {
  auto exceeds = [&](Value product) -> Value {
    return b.create<arith::CmpFOp>(arith::CmpFPredicate::UGT,
                                   getScore(key, product), limit);
  };
  return mask.rises ? exceeds(bound)
                    : either(b, exceeds(bound),
                             exceeds(b.create<arith::NegFOp>(bound)));
}

Value LiveTiles::hasLiveKey(Index tile) const {
  Index begin = tile * plan.keys, count = (keys - begin).min(plan.keys);
  if (mask.keyTests)
    return either(b, isLive(begin),
                  negate(b, mask.keyTests->areSteady(launcher.scope, point,
                                                     begin, begin + count)));
  return findFirst(b, count, [&](Index i) { return isLive(begin + i); }) <
         count;
}

/// Each row has two threads, which count the dead tiles from the two ends.
std::pair<Index, Index> LiveTiles::find(Value words, Value greatestOfKeys) {
  auto load = [&](Index word) {
    return Bits(b, b.create<memref::LoadOp>(words, Value(word)));
  };
  Index thread = launcher.getThread();
  when(b, thread < 2 * plan.rows, [&] {
    Index row = thread % plan.rows;
    startRow(row, load(row).as(b.getF32Type()), greatestOfKeys);
    Index dead = findFirst(b, tiles, [&](Index i) {
      return hasLiveKey(i.onlyIf(thread < plan.rows, tiles - 1 - i));
    });
    Bits rest = findGreatestInWarp(b, toInt32(b, tiles - dead));
    when(b, (thread % gpu::kWarp).equals(0), [&] {
      b.create<memref::StoreOp>(rest, words,
                                Value(thread / gpu::kWarp + plan.rows));
    });
  });
  launcher.synchronize();
  auto findRest = [&](int64_t end) {
    int64_t warps = plan.countConsumerWarps() / 2;
    Bits rest = toInt32(b, 1);
    for (int64_t warp = 0; warp < warps; ++warp)
      rest = rest.max(Value(load({b, plan.rows + end * warps + warp})));
    return toIndex(b, broadcastInWarp(b, rest));
  };
  Index end = findRest(1);
  return {(tiles - findRest(0)).min(end - 1), end};
}

} // namespace tercet::hopper
