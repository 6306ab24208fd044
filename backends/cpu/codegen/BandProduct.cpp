#include "backends/cpu/codegen/BandProduct.h"

#include "backends/cpu/codegen/Floats.h"
#include "backends/cpu/codegen/KeyFetches.h"
#include "backends/cpu/codegen/Panels.h"
#include "compiler/codegen/LongSums.h"

using namespace mlir;

namespace tercet::cpu {

/// A band's strips use this much of a B while it is in L1.
constexpr Threshold kBlockElements{"block of attention", 4 << 10, 16};
/// With more rows, transposing the keys is repaid.
constexpr int64_t kMostDotRows = 4;

BandProduct::BandProduct(Task &task, const Matmul &matmul, const Target &target,
                         unsigned overKeys)
    : MatmulScope(task, matmul, target), panels(n.ceilDiv(columns)),
      stride(b, 0), target(target), overKeys(overKeys),
      microkernel{sum, lanes, columns / lanes, /*isPacked=*/true},
      mayReadRows(matmul.b.isPlain() && getView(matmul.b).memref &&
                  getStride(matmul.b, matmul.n).is(1) &&
                  n.isMultipleOf(columns) &&
                  m.getConstant().value_or(0) <= Microkernel::kRows),
      mayReadColumns(
          !mayReadRows && matmul.b.getBlockSize(matmul.k[0]) % lanes == 0 &&
          getStride(matmul.b, matmul.k[0]).is(1) && k.isMultipleOf(lanes) &&
          k.getConstant().value_or(INT64_MAX) <= kContractionChunk &&
          m.getConstant().value_or(0) <= kMostDotRows),
      panelSize(b, 0), toPartial(b, 0) {}

void BandProduct::allocate(Value manyRows, Value usesPairs, Index height,
                           Index blockColumns, Index blockDepth,
                           Index leastStride) {
  hasManyRows = manyRows;
  takesPairs = usesPairs;
  panelSize = k.onlyIf(hasManyRows, blockDepth) * columns;
  packed = task.allocateScratch(
      sum,
      panels.onlyIf(hasManyRows, blockColumns.ceilDiv(columns)) * panelSize);
  // The extra vector keeps rows from falling into the same cache sets.
  stride =
      blockColumns.max(leastStride).roundUp(std::max(columns, kBlockSide)) +
      lanes;
  toPartial = height * stride;
  sums = task.allocateScratch(sum, toPartial * 2);
  task.addAlternative(takesPairs, [&] {
    pairs.emplace(*this, target, height, blockDepth, n, k);
  });
}

TensorView BandProduct::viewSums(Index row) const {
  TensorView view = TensorView::getDense(b, sums, sum, {m, stride});
  view.offset = row * stride;
  return view;
}

Microkernel BandProduct::getUnpackedMicrokernel() const {
  Microkernel unpacked = microkernel;
  unpacked.isPacked = false;
  return unpacked;
}

SmallVector<Microkernel> BandProduct::listMicrokernels() const {
  if (mayReadRows)
    return {microkernel, getUnpackedMicrokernel()};
  return {microkernel};
}

std::array<Value, 2> BandProduct::readPair(Index row, Index column) {
  auto read = [&](Index line) -> Value {
    return b.create<vector::LoadOp>(VectorType::get(kTileSide, sum), packed,
                                    Value(column / columns * panelSize +
                                          line * columns + column % columns));
  };
  return {read(row), read((row + 1).min(k - 1))};
}

void BandProduct::pack(const Point &origin, Range block, Range depth,
                       Index offset) {
  packPanels(
      *this, origin, block, depth, packed, offset, panelSize,
      [&](const Point &point) { fetchLaterKey(*this, point, overKeys); });
}

void BandProduct::packAll(const Point &origin) {
  pack(origin, {Index(b, 0), panels}, {Index(b, 0), k}, Index(b, 0));
  if (pairs)
    when(b, takesPairs, [&] {
      pairs->packColumns(n, k, flag(b, false), [&](Index row, Index column) {
        return readPair(row, column);
      });
    });
}

Value BandProduct::findGreatest() {
  Value zeros = makeZeros(b, columns, b.getI32Type());
  Value greatest = forRange(
      b, 0, panels * panelSize, columns, zeros,
      [&](Index place, ValueRange before) {
        Bits floats(b, b.create<vector::LoadOp>(VectorType::get(columns, sum),
                                                packed, Value(place)));
        return Values{(floats & INT32_MAX).maxSigned(before[0])};
      })[0];
  return b.create<vector::ReductionOp>(vector::CombiningKind::MAXSI, greatest);
}

void BandProduct::multiply(const Point &origin, const Rows &a, Index rows,
                           Range along, Range depth) {
  if (pairs)
    when(b, takesPairs, [&] {
      forRange(b, 0, rows, 1, [&](Index row) {
        pairs->packRow(row, a.getRow(b, row, depth.getSize()));
      });
      WordMatrix c{sums, Index(b, 0), stride};
      pairs->clear(c, rows, along.getSize());
      pairs->multiply(
          c, rows, along, Index(b, 0), depth,
          [&](Index row, Index column) { return readPair(row, column); });
    });
  Value takesColumns = both(b, flag(b, mayReadColumns),
                            both(b, negate(b, hasManyRows), m <= kMostDotRows));
  // It takes all of the depth, which a block of the output's product may not.
  takesColumns = both(b, takesColumns, depth.getSize().equals(k));
  if (mayReadColumns)
    when(b, takesColumns, [&] { multiplyByColumns(origin, a, rows, along); });
  when(b, negate(b, either(b, takesPairs, takesColumns)),
       [&] { multiplyStrips(origin, a, rows, along, depth); });
}

void BandProduct::multiplyStrips(const Point &origin, const Rows &a, Index rows,
                                 Range along, Range depth) {
  Range all{along.begin / columns, along.end.ceilDiv(columns)};
  Index length = depth.getSize();
  Chunks chunks(b, length);
  // With one strip, a packed B would be used only once.
  Value inPlace =
      both(b, flag(b, mayReadRows),
           both(b, negate(b, hasManyRows), m <= Microkernel::kRows));
  auto multiplyPiece = [&](Range block, Range part) {
    Index inB =
        (block.begin - Index(b, 0).onlyIf(hasManyRows, all.begin)) * panelSize +
        (part.begin + depth.begin.onlyIf(hasManyRows, 0)) * columns;
    when(b, negate(b, either(b, hasManyRows, inPlace)), [&] {
      pack(origin, block, {depth.begin + part.begin, depth.begin + part.end},
           inB);
    });
    forRange(b, 0, rows, Microkernel::kRows, [&](Index top) {
      Microkernel::Operands x{.a = a.memref,
                              .b = packed,
                              .c = sums,
                              .aOffsets = {},
                              .bOffset = inB,
                              .bStride = panelSize,
                              .bAhead = inB,
                              .cOffset = top * stride +
                                         (block.begin - all.begin) * columns,
                              .cStride = stride,
                              .rows = (rows - top).min(Microkernel::kRows),
                              .panels = block.getSize(),
                              .depth = part.getSize()};
      for (int64_t row = 0; row < Microkernel::kRows; ++row)
        x.aOffsets.push_back(a.first + (top + row) * a.step + part.begin);
      x.placeInSum(b, part.begin, length, chunks, x.cOffset + toPartial);
      when(b, negate(b, inPlace), [&] { microkernel.call(b, x); });
      if (!mayReadRows)
        return;
      when(b, inPlace, [&] {
        Point corner = at(origin, matmul.k, depth.begin + part.begin);
        corner[matmul.n] = block.begin * columns;
        x.b = getView(matmul.b).memref;
        x.bOffset = getOffset(matmul.b, corner);
        x.bStride = getStride(matmul.b, matmul.k[0]);
        getUnpackedMicrokernel().call(b, x);
      });
    });
  };

  // A piece of B has all of its shorter side, and each lies within one chunk. A
  // sum of nothing is still written.
  Index room(b, kBlockElements.get(b.getContext()));
  Value isWide = length <= along.getSize();
  Index blockPanels =
      (room / (length.max(1) * columns)).onlyIf(isWide, all.getSize()).max(1);
  Index partLength = length.onlyIf(isWide, room / along.getSize().max(1))
                         .max(1)
                         .roundUp(Matmul::kMaxSpan);
  forRange(b, all.begin, all.end, blockPanels, [&](Index panel) {
    forRange(b, 0, length.max(1), chunks.length, [&](Index first) {
      Index end = (first + chunks.length).min(length);
      forRange(b, first, end.max(1), partLength, [&](Index begin) {
        multiplyPiece({panel, (panel + blockPanels).min(all.end)},
                      {begin, (begin + partLength).min(end)});
      });
    });
  });
}

/// Gives the sum of the lanes of each of as many vectors as each has lanes.
static Value addAcross(Builder &b, Values vectors) {
  auto lanes = static_cast<int64_t>(vectors.size());
  for (int64_t block = 1; vectors.size() > 1; block *= 2) {
    // Neighbouring blocks of lanes are added, and two vectors become one.
    SmallVector<int64_t> lower, upper;
    for (int64_t lane = 0; lane < lanes; ++lane) {
      lower.push_back((lane & block) == 0 ? lane : lane - block + lanes);
      upper.push_back(lower.back() + block);
    }
    Values added;
    for (size_t i = 0; i < vectors.size(); i += 2)
      added.push_back(b.create<arith::AddFOp>(
          b.create<vector::ShuffleOp>(vectors[i], vectors[i + 1], lower),
          b.create<vector::ShuffleOp>(vectors[i], vectors[i + 1], upper)));
    vectors = added;
  }
  return vectors[0];
}

/// Each sum is a dot product, in vectors along k.
void BandProduct::multiplyByColumns(const Point &origin, const Rows &a,
                                    Index rows, Range along) {
  LaneBuilder all(b, lanes);
  forRange(b, along.begin, along.end, lanes, [&](Index first) {
    forRange(b, first, first + lanes, 1, [&](Index column) {
      fetchLaterKey(*this, at(origin, matmul.n, column), overKeys);
    });
    forRange(b, 0, rows, 1, [&](Index row) {
      TensorView left = a.getRow(b, row, k);
      Values dots = forRange(
          b, 0, k, lanes, Values(lanes, makeZeros(b, lanes, sum)),
          [&](Index place, ValueRange before) {
            Value x =
                all.load(left, all.getAddress(left, all.count(place))).value;
            Point point = origin;
            point[matmul.k[0]] = all.count(place, /*isAligned=*/true);
            Values after;
            for (int64_t i = 0; i < lanes; ++i) {
              // Columns past the end repeat the last one.
              point[matmul.n] = (first + i).min(n - 1);
              after.push_back(b.create<vector::FMAOp>(
                  x, evaluate(all, matmul.b.value, point), before[i]));
            }
            return after;
          });
      b.create<vector::StoreOp>(addAcross(b, dots), sums,
                                Value(row * stride + first - along.begin));
    });
  });
}

} // namespace tercet::cpu
