#include "backends/cpu/codegen/LiveKeys.h"

#include "backends/cpu/codegen/Floats.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tercet::cpu {

/// No larger bound is trusted, and no value may be larger.
constexpr float kLargest = 0x1p126F;

LiveKeys::LiveKeys(ScoreMask mask, BandProduct &scores, Index height,
                   int64_t granule)
    : b(scores.b), mask(mask), product(scores), granule(granule),
      greatestOfKeys(scores.task.allocateScratch(scores.sum, Index(b, 1))),
      bounds(scores.task.allocateScratch(scores.sum, height)),
      limits(scores.task.allocateScratch(scores.sum, height)) {}

void LiveKeys::startMatrix(BandProduct &output) {
  Bits keys(b, product.findGreatest()), values(b, output.findGreatest());
  Bits greatest = keys.onlyIf(values.isBelow(std::bit_cast<uint32_t>(kLargest)),
                              std::bit_cast<uint32_t>(NAN));
  b.create<memref::StoreOp>(greatest.as(product.sum), greatestOfKeys,
                            Value(Index(b, 0)));
}

void LiveKeys::startBand(const Scores &scores, const Rows &queries) {
  using enum arith::CmpFPredicate;
  const Matmul &matmul = product.matmul;
  LaneBuilder scalar(b, 1);
  Value scale = b.create<arith::MulFOp>(
      b.create<memref::LoadOp>(greatestOfKeys, Value(Index(b, 0))),
      makeFloat(b, ScoreMask::kBoundSlack));
  forRange(b, 0, scores.band.getSize(), 1, [&](Index row) {
    TensorView query = queries.getRow(b, row, product.k);
    auto add = [&](const LaneBuilder &lanes, Lanes k, ValueRange before) {
      Value elements = lanes.load(query, lanes.getAddress(query, k)).value;
      return Values{
          b.create<arith::AddFOp>(before[0], b.create<math::AbsFOp>(elements))};
    };
    VectorLoop loop{Index(b, 0), product.k, product.k, product.lanes, 1};
    Value sizes = loop.emitRest(
        b, loop.emitWidePart(b, makeZeros(b, product.lanes, product.sum), add),
        add)[0];
    // The least normal number covers products that round up as they underflow.
    Value bound = b.create<arith::AddFOp>(
        b.create<arith::MulFOp>(addLanes(b, sizes), scale),
        makeFloat(b, std::numeric_limits<float>::min()));
    b.create<memref::StoreOp>(bound, bounds, Value(row));

    // Few masks hide both the first key and the query's own.
    Point point = scores.getRow(row);
    Index queryCount = product.sizes[matmul.m.back()];
    Index own =
        (Index(b, point[matmul.m.back()].value) + product.n - queryCount)
            .max(0);
    Value floor = forRange(b, 0, 2, 1, makeFloat(b, -HUGE_VALF),
                           [&](Index probe, ValueRange before) {
                             point[matmul.n] = own * probe;
                             Value least = scores.get(
                                 scalar, point, b.create<arith::NegFOp>(bound));
                             if (!mask.rises)
                               least = b.create<arith::MinimumFOp>(
                                   least, scores.get(scalar, point, bound));
                             return Values{takeGreater(b, least, before[0])};
                           })[0];
    Value gap = b.create<arith::AddFOp>(
        b.create<arith::MulFOp>(b.create<math::AbsFOp>(floor),
                                makeFloat(b, ScoreMask::kRoundingShare)),
        makeFloat(b, ScoreMask::kLeastGap));
    b.create<memref::StoreOp>(
        b.create<arith::SelectOp>(
            b.create<arith::CmpFOp>(OLT, bound, makeFloat(b, kLargest)),
            b.create<arith::SubFOp>(floor, gap), makeFloat(b, NAN)),
        limits, Value(row));
  });
}

/// For the keys of `lanes` from `first` on, and the band's row at `position`.
Value LiveKeys::areLive(const LaneBuilder &lanes, const Scores &scores,
                        Point row, Index position, Index first) {
  Value bound = b.create<memref::LoadOp>(bounds, Value(position));
  Value limit = b.create<memref::LoadOp>(limits, Value(position));
  row[product.matmul.n] = lanes.count(first, /*isAligned=*/true);
  auto isLive = [&](Value products) -> Value {
    return b.create<arith::CmpFOp>(
        arith::CmpFPredicate::UGT,
        scores.get(lanes, row, lanes.widen(products)), lanes.widen(limit));
  };
  Value live = isLive(bound);
  return mask.rises ? live
                    : either(b, live, isLive(b.create<arith::NegFOp>(bound)));
}

/// For the granule from `first` on.
Value LiveKeys::hasLiveKey(const Scores &scores, const Point &row,
                           Index position, Index first) {
  auto test = [&](const LaneBuilder &lanes) {
    return Values{lanes.any(
        lanes.restrict(areLive(lanes, scores, row, position, first)))};
  };
  LaneBuilder all(b, granule);
  Value isWhole = product.n.isMultipleOf(granule)
                      ? flag(b, true)
                      : first + granule <= product.n;
  return branch(
      b, isWhole, b.getI1Type(), [&] { return test(all); },
      [&] {
        return test(LaneBuilder(b, granule, all.takeFirst(product.n - first)));
      })[0];
}

Range LiveKeys::trim(const Scores &scores, Range block) {
  // The keys that some row has shown to be live need no second look. The last
  // row of a causal band shows them all, and the first of a window the rest.
  Index rows = scores.band.getSize();
  Values ends = {block.end, block.begin};
  ends = forRange(b, 0, rows, 1, ends, [&](Index turn, ValueRange known) {
    Index position = (rows - 1).onlyIf(turn.equals(0), turn - 1);
    Point row = scores.getRow(position);
    Index begin(b, known[0]), end(b, known[1]);
    Index skipped = (end - begin).max(0).roundUp(granule);
    Index last = block.end - skipped;
    if (mask.keyTests) {
      Value isDead = both(
          b,
          mask.keyTests->areSteady(product.scope, row, block.begin, block.end),
          negate(b, areLive(LaneBuilder(b, 1), scores, row, position,
                            block.begin)));
      last = block.begin.onlyIf(isDead, last);
    }
    return forRange(
        b, block.begin, last, granule, known,
        [&](Index place, ValueRange found) {
          Index first = place + Index(b, 0).onlyIf(place < begin, skipped);
          Value isLive = hasLiveKey(scores, row, position, first);
          Index least(b, found[0]), most(b, found[1]);
          return Values{
              least.min(first).onlyIf(isLive, least),
              most.max((first + granule).min(block.end)).onlyIf(isLive, most)};
        });
  });
  Index end(b, ends[1]);
  return {Index(b, ends[0]).min(end), end};
}

} // namespace tercet::cpu
