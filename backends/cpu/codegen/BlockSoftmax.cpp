#include "backends/cpu/codegen/BlockSoftmax.h"

#include "backends/cpu/codegen/Floats.h"
#include "compiler/codegen/LongSums.h"
#include "compiler/codegen/native/Elementary.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tercet::cpu {
namespace {

constexpr int64_t kUnroll = 2;

Value widenToF32(Builder &b, Value floats) {
  Type type = withElement(floats.getType(), b.getF32Type());
  return floats.getType() == type ? floats
                                  : b.create<arith::ExtFOp>(type, floats);
}

/// `x`, or `other` where that equals `unwanted`.
Value replace(Builder &b, Value x, float unwanted, float other) {
  return b.create<arith::SelectOp>(
      b.create<arith::CmpFOp>(arith::CmpFPredicate::OEQ, x,
                              makeFloat(b, unwanted)),
      makeFloat(b, other), x);
}

Value getPower(Builder &b, Value score, Value greatest) {
  auto power = b.create<math::ExpOp>(b.create<arith::SubFOp>(score, greatest));
  power->setAttr(kNotPositiveAttr, b.getUnitAttr());
  return power;
}

/// Replaces each vector of `row`, whose length is a multiple of `width`.
void transform(
    Builder &b, const TensorView &row, int64_t width,
    function_ref<Value(const LaneBuilder &, Lanes place, Value)> compute) {
  Index length = row.sizes[0], wide = length - length % (width * kUnroll);
  auto run = [&](Index begin, Index end, int64_t step) {
    LaneBuilder lanes(b, step);
    forRange(b, begin, end, step, [&](Index i) {
      Lanes address = lanes.getAddress(row, lanes.count(i));
      lanes.store(
          row, address,
          compute(lanes, lanes.count(i), lanes.load(row, address).value));
    });
  };
  run(Index(b, 0), wide, width * kUnroll);
  run(wide, length, width);
}

} // namespace

Value Scores::get(const LaneBuilder &lanes, const Point &point,
                  Value products) const {
  Stage stage = product.stage;
  if (!stage.epilogue)
    return products;
  Value argument =
      stage.epilogue.getMatchingBlockArgument(&*stage.root->use_begin());
  return widenToF32(lanes.b, lanes.widen(product.scope.evaluate(
                                 lanes, stage.epilogue, point,
                                 {{argument, Lanes(products)}})[0]));
}

RowStatistics RowStatistics::load(Builder &b, Value memref, Index place) {
  return {b.create<memref::LoadOp>(memref, Value(place)),
          b.create<memref::LoadOp>(memref, Value(place + 1))};
}

void RowStatistics::store(Builder &b, Value memref, Index place) const {
  b.create<memref::StoreOp>(greatest, memref, Value(place));
  b.create<memref::StoreOp>(sum, memref, Value(place + 1));
}

BlockSoftmax::BlockSoftmax(const PlainSoftmax &plain, bool isOnline,
                           BandProduct &output, Index height)
    : b(output.b), plain(plain), isOnline(isOnline), output(output),
      lanes(output.lanes), width(output.panels * output.columns),
      recordSize(width + lanes),
      statistics(output.task.allocateScratch(output.sum,
                                             height * RowStatistics::kSize)) {}

void BlockSoftmax::normalize(const Scores &scores, Range keys) {
  Index rows = scores.band.getSize();
  auto getRow = [&](Index row) {
    return scores.product.getSums().getRow(b, row,
                                           keys.getSize().roundUp(lanes));
  };
  // Each step waits for the one before it, so a few rows take it together. They
  // stay in L1.
  forRange(b, 0, rows, Microkernel::kRows, [&](Index top) {
    auto forRows = [&](function_ref<void(Index row, Index place)> body) {
      forRange(b, top, (top + Microkernel::kRows).min(rows), 1,
               [&](Index row) { body(row, row * RowStatistics::kSize); });
    };
    forRows([&](Index row, Index place) {
      RowStatistics{findGreatest(scores, row, keys), makeFloat(b, 0)}.store(
          b, statistics, place);
    });
    // In an online softmax, a row may have no key here, and yet some elsewhere.
    forRows([&](Index row, Index place) {
      RowStatistics found = RowStatistics::load(b, statistics, place);
      found.sum = exponentiate(
          getRow(row), isOnline ? replace(b, found.greatest, -HUGE_VALF, 0)
                                : found.greatest);
      found.store(b, statistics, place);
    });
    forRows([&](Index row, Index place) {
      Value sum = RowStatistics::load(b, statistics, place).sum;
      divide(getRow(row), isOnline ? replace(b, sum, 0, 1) : sum);
    });
  });
}

/// Stores the scores over their products, with -infinity in the rest of the
/// last vector. It passes over NaN, which spoils the sum anyway.
Value BlockSoftmax::findGreatest(const Scores &scores, Index row, Range keys) {
  BandProduct &product = scores.product;
  TensorView view = product.getSums().getRow(b, row, keys.getSize());
  view.offset = view.offset - keys.begin;
  Point point = scores.getRow(row);
  auto search = [&](bool isSteady) {
    auto step = [&](const LaneBuilder &active, Lanes key, ValueRange before) {
      LaneBuilder all(b, active.width);
      Lanes address = all.getAddress(view, key);
      point[product.matmul.n] = isSteady ? Lanes(keys.begin) : key;
      Value score = scores.get(active, point, all.load(view, address).value);
      if (active.mask)
        score = b.create<arith::SelectOp>(active.mask, score,
                                          all.widen(makeFloat(b, -HUGE_VALF)));
      all.store(view, address, score);
      return Values{takeGreater(b, score, before[0])};
    };
    VectorLoop loop{keys.begin, keys.end, product.n,
                    lanes,      kUnroll,  /*isAligned=*/true};
    Value start = b.create<arith::ConstantOp>(plain.start);
    Value wide = loop.emitWidePart(
        b, LaneBuilder(b, lanes * kUnroll).widen(start), step)[0];
    auto getHalf = [&](int64_t first) -> Value {
      return b.create<vector::ExtractStridedSliceOp>(wide, first, lanes, 1);
    };
    return loop.emitRest(b, takeGreater(b, getHalf(0), getHalf(lanes)), step);
  };
  // Where the mask treats all keys alike, it is worked out for the first alone.
  Value greatest =
      !scores.keyTests
          ? search(false)[0]
          : branch(
                b,
                scores.keyTests->areSteady(product.scope, point, keys.begin,
                                           keys.end),
                VectorType::get(lanes, product.sum),
                [&] { return search(true); }, [&] { return search(false); })[0];
  return b.create<vector::ReductionOp>(vector::CombiningKind::MAXNUMF, greatest,
                                       arith::FastMathFlags::nnan);
}

Value BlockSoftmax::exponentiate(const TensorView &row, Value greatest) {
  auto step = [&](int64_t count, Index i, Value before) {
    LaneBuilder all(b, count);
    Lanes address = all.getAddress(row, all.count(i));
    Value powers =
        getPower(b, all.load(row, address).value, all.widen(greatest));
    all.store(row, address, powers);
    return Values{b.create<arith::AddFOp>(before, powers)};
  };
  // An exponential is one long chain of steps, so it takes more vectors at
  // once.
  int64_t wide = lanes * kUnroll * 2;
  Index length = row.sizes[0], whole = length - length % wide;
  Value sums =
      forTerms(b, TermLoop{Index(b, 0), whole, Index(b, wide)}, plain.addition,
               kReductionChunk, makeZeros(b, wide, output.sum),
               [&](ArrayRef<Index> i, ValueRange before) {
                 return step(wide, i[0], before[0]);
               })[0];
  for (int64_t half = wide / 2; half >= lanes; half /= 2)
    sums = b.create<arith::AddFOp>(
        b.create<vector::ExtractStridedSliceOp>(sums, 0, half, 1),
        b.create<vector::ExtractStridedSliceOp>(sums, half, half, 1));
  return addLanes(b, forRange(b, whole, length, lanes, sums,
                              [&](Index i, ValueRange before) {
                                return step(lanes, i, before[0]);
                              })[0]);
}

void BlockSoftmax::divide(const TensorView &row, Value sum) {
  Value share =
      linalg::GenericOp(plain.shares).getBody()->getTerminator()->getOperand(0);
  transform(b, row, lanes, [&](const LaneBuilder &all, Lanes, Value powers) {
    KernelScope::Arguments known = {{plain.power, Lanes(powers)},
                                    {plain.sum, Lanes(sum)}};
    return widenToF32(b, output.scope.evaluate(all, share, {}, known).value);
  });
}

void BlockSoftmax::clear(const Rows &records, Index rows) {
  forRange(b, 0, rows, 1, [&](Index row) {
    TensorView record = records.getRow(b, row, width);
    forRange(b, 0, width, lanes, [&](Index i) {
      b.create<vector::StoreOp>(makeZeros(b, lanes, output.sum), record.memref,
                                Value(record.offset + i));
    });
    RowStatistics{makeFloat(b, -HUGE_VALF), makeFloat(b, 0)}.store(
        b, record.memref, record.offset + width);
  });
}

void BlockSoftmax::merge(const TensorView &record, const TensorView &part,
                         RowStatistics added) {
  RowStatistics kept =
      RowStatistics::load(b, record.memref, record.offset + width);
  Value greatest = takeGreater(b, kept.greatest, added.greatest);
  auto rescale = [&](RowStatistics each) -> Value {
    return b.create<arith::MulFOp>(
        each.sum,
        getPower(b, each.greatest, replace(b, greatest, -HUGE_VALF, 0)));
  };
  Value before = rescale(kept), more = rescale(added),
        sum = b.create<arith::AddFOp>(before, more);
  RowStatistics{greatest, sum}.store(b, record.memref, record.offset + width);
  before = b.create<arith::DivFOp>(before, replace(b, sum, 0, 1));
  more = b.create<arith::DivFOp>(more, replace(b, sum, 0, 1));
  transform(b, record, lanes,
            [&](const LaneBuilder &all, Lanes place, Value total) -> Value {
              Value values = all.load(part, all.getAddress(part, place)).value;
              return b.create<vector::FMAOp>(
                  values, all.widen(more),
                  b.create<arith::MulFOp>(total, all.widen(before)));
            });
}

void BlockSoftmax::mergeBlock(const Rows &records, Index rows) {
  forRange(b, 0, rows, 1, [&](Index row) {
    merge(records.getRow(b, row, width), output.getSums().getRow(b, row, width),
          RowStatistics::load(b, statistics, row * RowStatistics::kSize));
  });
}

void BlockSoftmax::mergeRecords(const Rows &records, const Rows &others,
                                Index rows) {
  forRange(b, 0, rows, 1, [&](Index row) {
    TensorView other = others.getRow(b, row, width);
    merge(records.getRow(b, row, width), other,
          RowStatistics::load(b, other.memref, other.offset + width));
  });
}

void BlockSoftmax::complete(const Rows &records, Index rows) {
  forRange(b, 0, rows.onlyIf(Index(b, 0) < output.k, 0), 1, [&](Index row) {
    TensorView record = records.getRow(b, row, width);
    Value sum =
        RowStatistics::load(b, record.memref, record.offset + width).sum;
    when(b,
         b.create<arith::CmpFOp>(arith::CmpFPredicate::OEQ, sum,
                                 makeFloat(b, 0)),
         [&] {
           transform(b, record, lanes,
                     [&](const LaneBuilder &all, Lanes, Value) {
                       return all.widen(makeFloat(b, NAN));
                     });
         });
  });
}

} // namespace tercet::cpu
