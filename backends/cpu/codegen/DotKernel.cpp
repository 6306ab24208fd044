// for each block of rows
//   pack A                              stays in L2
//   for each panel, and each few rows
//     for each span of k
//       split B's words, and multiply   the integer sums stay in registers
//       correct for B's zero point, scale, and add to the sums in L1
//     run the epilogue
// do again, term by term, whatever met an extreme scale
//
// B is stored unsigned, with the zero point q. Since
//   sum(a * (b - q)) = sum(a * b) - q * sum(a),
// packing also adds up each span of A. An A in bytes is stored signed, and
// keeps its zero point p, as the difference would not fit. The term -p * sum(b)
// then takes one more row, of ones.

#include "backends/cpu/codegen/DotKernel.h"

#include "backends/cpu/codegen/Blocking.h"
#include "backends/cpu/codegen/Descriptors.h"
#include "compiler/codegen/Bits.h"
#include "compiler/codegen/KernelInterface.h"
#include "compiler/codegen/LongSums.h"
#include "compiler/codegen/Tiles.h"
#include "compiler/ir/Program.h"
#include "compiler/ir/Quantization.h"
#include "compiler/ir/Threshold.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::cpu {
namespace {

constexpr Threshold kMaxBlockRows{"rows in a block of dots", 128, 4};

constexpr int64_t kMaxTileRows = 4;

/// Each task packs A again.
constexpr int64_t kTasksPerThread = 4;

/// The longest spans whose sums cannot overflow, for products of bytes in 16
/// bits and of halves in 32.
constexpr int64_t kMaxByteSpan = 32;
constexpr int64_t kMaxHalfSpan = 4096;

/// What is kept for each span of each row. The offset is `-sum(a)`, already
/// times q if that is a constant, and the shift is -p.
enum class Field : uint8_t { Offset, Scale, Shift };

class DotKernel {
public:
  DotKernel(MatmulScope &matmul, const Target &target)
      : matmul(matmul), b(matmul.b), a(matmul.matmul.a),
        left(matchQuantizedIntegers(a).value_or(QuantizedIntegers())),
        right(matchQuantizedIntegers(matmul.matmul.b)
                  .value_or(QuantizedIntegers())),
        bits(matmul.matmul.dotBits),
        isShifted(bits == 8 && (left.zeroPoint || !left.isSigned)),
        weightBits(getStorageBits(matmul.matmul.b.getElement().getType())),
        lanes(b, std::min(target.integerBytes / 4, matmul.columns)),
        dot(DotAttr::get(b.getContext(), lanes.width, bits, target.hasVnni)),
        vectors(matmul.columns / lanes.width),
        tileRows(std::min(kMaxTileRows, target.vectorRegisters / 2 / vectors)),
        span(matmul.matmul.getSpan(
            a,
            matmul.matmul.getSpan(matmul.matmul.b, bits == 8 && !target.hasVnni
                                                       ? kMaxByteSpan
                                                       : kMaxHalfSpan))),
        spans(matmul.k.ceilDiv(span)),
        padded(matmul.k.roundUp(Matmul::kMaxSpan)),
        // The extra line keeps rows from falling into the same cache sets.
        rowWords(padded * bits / 32 + 16) {}

  void emit() {
    Task &task = matmul.task;
    Index most = (Index(b, kBlockBytes.get(b.getContext())) / (rowWords * 4))
                     .max(tileRows)
                     .min(kMaxBlockRows.get(b.getContext()));
    Index height = matmul.m.ceilDiv(matmul.m.ceilDiv(most).max(1))
                       .max(1)
                       .roundUp(tileRows);
    Index blocks = matmul.m.ceilDiv(height);
    words = task.allocateScratch(b.getI32Type(), height * rowWords);
    fields =
        task.allocateScratch(b.getI32Type(), height * spans * countFields());
    if (isShifted)
      columnSums = task.allocateScratch(b.getI32Type(), spans * matmul.columns);
    if (mayHaveExtremeScale(a)) {
      metExtremeRow = task.allocateScratch(b.getI32Type(), Index(b, 1));
      setMetExtremeRow(0);
    }
    copied = task.allocateScratch(b.getIntegerType(bits), padded);
    sums = task.allocateScratch(matmul.sum, height * matmul.columns);
    if (matmul.sum.isF32() &&
        spans.getConstant().value_or(INT64_MAX) > kContractionChunk)
      chunkTotals =
          task.allocateScratch(matmul.sum, Index(b, tileRows * matmul.columns));

    Index batch = matmul.count(matmul.matmul.batch);
    Index panels = matmul.n.ceilDiv(matmul.columns);
    auto [begin, end] = task.share(
        batch * blocks * panels,
        task.countTasks(batch * matmul.m * matmul.n * matmul.k.max(1),
                        kTasksPerThread));
    auto forUnits = [&](auto body) {
      forRange(b, begin, end, 1, [&](Index unit) {
        Index block = unit / panels.max(1) % blocks;
        body(unit, matmul.getOrigin(unit / panels.max(1) / blocks),
             Range{block * height, (block * height + height).min(matmul.m)},
             unit % panels.max(1));
      });
    };
    forUnits([&](Index unit, const Point &origin, Range rows, Index panel) {
      when(b, either(b, unit.equals(begin), panel.equals(0)), [&] {
        forRange(b, rows.begin, rows.end, 1, [&](Index row) {
          packRow(matmul.at(origin, matmul.matmul.m, row), row - rows.begin);
        });
      });
      if (isShifted)
        sumColumns(origin, panel);
      Index first(b, 0);
      for (int64_t count = tileRows; count > 0; count /= 2) {
        Index last = rows.getSize() - rows.getSize() % count;
        forRange(b, std::exchange(first, last), last, count,
                 [&](Index row) { multiply(origin, row, count, panel); });
      }
      finish(origin, rows, panel);
    });
    // Apart from that loop, which has no register to spare.
    if (metExtremeRow || mayHaveExtremeScale(matmul.matmul.b))
      forUnits([&](Index, const Point &origin, Range rows, Index panel) {
        redoIfExtreme(origin, rows, panel);
      });
  }

private:
  void finish(const Point &origin, Range rows, Index panel) {
    matmul.finish(
        origin, rows, {panel, panel + 1},
        TensorView::getDense(b, sums, matmul.sum,
                             {rows.getSize(), Index(b, matmul.columns)}));
  }

  void setMetExtremeRow(int32_t value) {
    b.create<memref::StoreOp>(
        b.create<arith::ConstantOp>(b.getI32IntegerAttr(value)), metExtremeRow,
        Value(Index(b, 0)));
  }

  Value zeros(int64_t count, Type element) {
    return b.create<arith::ConstantOp>(
        b.getZeroAttr(VectorType::get(count, element)));
  }

  Value one() { return b.create<arith::ConstantOp>(b.getF32FloatAttr(1)); }

  Bits toInteger(Value zeroPoint) {
    if (getElementTypeOrSelf(zeroPoint).isF32())
      return {b,
              b.create<arith::FPToSIOp>(
                  withElement(zeroPoint.getType(), b.getI32Type()), zeroPoint)};
    return Bits(b, zeroPoint).resize(32, /*isSigned=*/true);
  }

  bool hasOneZeroPoint() const {
    return !right.zeroPoint || matchPattern(right.zeroPoint, m_Constant());
  }

  /// Gives q for B's own zero point.
  Bits moveZeroPoint(Value zeroPoint) {
    return toInteger(zeroPoint) + (right.isSigned << (weightBits - 1));
  }

  int64_t countFields() const { return isShifted ? 3 : 2; }

  Value placeField(Index row, Index current, Field field) const {
    return (row * spans + current) * countFields() +
           static_cast<int64_t>(field);
  }

  /// The values of k in a span, with the zeros that pad the last one.
  Range getDepth(Index current) const {
    Index begin = current * span;
    return {begin, span <= Matmul::kMaxSpan ? begin + span
                                            : (begin + span).min(padded)};
  }

  void packRow(const Point &start, Index row) {
    Type element = b.getIntegerType(bits);
    TensorView view = TensorView::getDense(b, copied, element, padded);
    if (!matmul.k.isMultipleOf(Matmul::kMaxSpan))
      b.create<vector::StoreOp>(zeros(Matmul::kMaxSpan, element), copied,
                                Value(padded - Matmul::kMaxSpan));
    int64_t width = std::min(span, Matmul::kMaxSpan);
    matmul.forRuns({Index(b, 0), matmul.k}, [&](Range run) {
      TensorView part = view;
      part.offset = run.begin;
      matmul.copyRun(
          start, run, part, width,
          [&](const LaneBuilder &all, const Point &point) {
            Bits value = Bits(b, matmul.evaluate(all, a.getElement(), point))
                             .resize(bits, left.isSigned);
            if (isShifted)
              return value - (left.isSigned ? 0 : 128);
            if (left.zeroPoint)
              value =
                  value - toInteger(matmul.evaluate(all, left.zeroPoint, point))
                              .resize(bits);
            return value;
          });
    });

    LaneBuilder part(b, width);
    forRange(b, 0, spans, 1, [&](Index current) {
      Range depth = getDepth(current);
      Values totals = forRange(
          b, 0, span == width ? Index(b, span) : depth.getSize(), width,
          zeros(width, b.getI32Type()), [&](Index i, ValueRange before) {
            Index k = depth.begin + i;
            Value values = part.load(view, part.count(k)).value;
            b.create<vector::StoreOp>(
                b.create<vector::BitCastOp>(
                    VectorType::get(width * bits / 32, b.getI32Type()), values),
                words, Value(row * rowWords + k / (32 / bits)));
            return Values{Bits(b, values).resize(32, /*isSigned=*/true) +
                          before[0]};
          });
      Bits total(b, b.create<vector::ReductionOp>(vector::CombiningKind::ADD,
                                                  totals[0]));
      auto evaluate = [&](Value parameter) {
        return matmul.evaluate(LaneBuilder(b, 1), parameter,
                               matmul.at(start, matmul.matmul.k, depth.begin));
      };
      if (isShifted) {
        Bits shift(b, b.create<arith::ConstantOp>(
                          b.getI32IntegerAttr(left.isSigned ? 0 : 128)));
        if (left.zeroPoint)
          shift = shift - toInteger(evaluate(left.zeroPoint));
        b.create<memref::StoreOp>(shift, fields,
                                  placeField(row, current, Field::Shift));
        total = total + shift * b.create<arith::IndexCastOp>(
                                     b.getI32Type(),
                                     depth.end.min(matmul.k) - depth.begin)
                                    .getResult();
      }
      if (hasOneZeroPoint())
        total =
            total *
            moveZeroPoint(
                right.zeroPoint
                    ? matmul.evaluate(LaneBuilder(b, 1), right.zeroPoint, {})
                    : b.create<arith::ConstantOp>(b.getI32IntegerAttr(0)));
      b.create<memref::StoreOp>(total * -1, fields,
                                placeField(row, current, Field::Offset));
      if (!left.scale)
        return;
      Value scale = evaluate(left.scale);
      b.create<memref::StoreOp>(Bits(b, scale), fields,
                                placeField(row, current, Field::Scale));
      if (metExtremeRow)
        when(b, isExtremeScale(b, scale), [&] { setMetExtremeRow(1); });
    });
  }

  /// Gives a word of A, by its row in a tile and its place in that row.
  using Words = function_ref<Value(int64_t row, Index word)>;

  /// Adds `count` products from `k` on to the sums of `rows` rows.
  Values step(Words read, int64_t rows, Index start, Index k, int64_t count,
              Values dots) {
    int64_t perWord = 32 / bits;
    uint64_t mask = 0;
    for (int64_t i = 0; i < perWord; ++i)
      mask |= llvm::maskTrailingOnes<uint64_t>(weightBits) << (i * bits);
    for (int64_t i = 0; i < count; i += perWord) {
      Values column;
      for (int64_t row = 0; row < rows; ++row)
        column.push_back(read(row, k / perWord + i / perWord));
      int64_t slot = i % (32 / weightBits);
      Values parts;
      for (int64_t vector = 0; vector < vectors; ++vector) {
        Bits stored(b, matmul.loadWords(start + k + (i - slot),
                                        Index(b, vector * lanes.width),
                                        lanes.width));
        parts.push_back(stored >> (slot / perWord * weightBits) & mask);
      }
      dots = applyTile(b, dot, {{column, rows}, {parts, 1}}, {dots, rows});
    }
    return dots;
  }

  Values multiplySpan(Words read, int64_t rows, Index start, Range depth) {
    int64_t unrolled = std::min(span, Matmul::kMaxSpan);
    return forRange(
        b, 0, span == unrolled ? Index(b, span) : depth.getSize(), unrolled,
        Values(rows * vectors, zeros(lanes.width, b.getI32Type())),
        [&](Index i, ValueRange before) {
          Index first = depth.begin + i;
          matmul.prefetchWords(start + first, unrolled);
          // LLVM turns a long run of additions into a tree, for which only
          // one row has the registers.
          int64_t run = rows == 1 ? unrolled : 32 / weightBits;
          return forRange(
              b, 0, unrolled, run, before, [&](Index j, ValueRange carried) {
                return step(read, rows, start, first + j, run, carried);
              });
        });
  }

  void sumColumns(const Point &origin, Index panel) {
    Value ones = b.create<arith::ConstantOp>(b.getI32IntegerAttr(0x01010101));
    Index start = matmul.countRowsBefore(origin, panel);
    forRange(b, 0, spans, 1, [&](Index current) {
      Values dots = multiplySpan([&](int64_t, Index) { return ones; }, 1, start,
                                 getDepth(current));
      for (int64_t vector = 0; vector < vectors; ++vector)
        b.create<vector::StoreOp>(
            dot.getSums(b, dots[vector]), columnSums,
            Value(current * matmul.columns + vector * lanes.width));
    });
  }

  void multiply(const Point &origin, Index firstRow, int64_t rows,
                Index panel) {
    auto type = VectorType::get(matmul.columns, matmul.sum);
    auto forRows = [&](function_ref<void(Value inSums, Value inTotals)> body) {
      for (int64_t row = 0; row < rows; ++row)
        body((firstRow + row) * matmul.columns, Index(b, row * matmul.columns));
    };
    auto load = [&](Value memref, Value place) -> Value {
      return b.create<vector::LoadOp>(type, memref, place);
    };
    Value zero = zeros(matmul.columns, matmul.sum);
    forRows([&](Value inSums, Value inTotals) {
      b.create<vector::StoreOp>(zero, sums, inSums);
      if (chunkTotals)
        b.create<vector::StoreOp>(zero, chunkTotals, inTotals);
    });
    if (!chunkTotals)
      return addChunk(origin, firstRow, rows, panel, {Index(b, 0), spans});
    Index chunk = chooseChunk(b, matmul.k);
    forRange(b, 0, spans, chunk, [&](Index first) {
      addChunk(origin, firstRow, rows, panel,
               {first, (first + chunk).min(spans)});
      forRows([&](Value inSums, Value inTotals) {
        CompensatedSum next =
            CompensatedSum{load(chunkTotals, inTotals), load(sums, inSums)}
                .carry(b);
        b.create<vector::StoreOp>(next.total, chunkTotals, inTotals);
        b.create<vector::StoreOp>(next.rest, sums, inSums);
      });
    });
    forRows([&](Value inSums, Value inTotals) {
      b.create<vector::StoreOp>(load(chunkTotals, inTotals), sums, inSums);
    });
  }

  /// Adds the products of some spans to the rows' sums.
  void addChunk(const Point &origin, Index firstRow, int64_t rows, Index panel,
                Range chunk) {
    Index start = matmul.countRowsBefore(origin, panel);
    auto read = [&](int64_t row, Index word) -> Value {
      return b.create<memref::LoadOp>(
          words, Value((firstRow + row) * rowWords + word));
    };
    forRange(b, chunk.begin, chunk.end, 1, [&](Index current) {
      Range depth = getDepth(current);
      Values dots = multiplySpan(read, rows, start, depth);
      for (int64_t vector = 0; vector < vectors; ++vector) {
        Index column(b, vector * lanes.width);
        Values part;
        for (int64_t row = 0; row < rows; ++row)
          part.push_back(dots[row * vectors + vector]);
        addSpan(firstRow, current, column, part,
                matmul.readParameters(
                    matmul.at(origin, matmul.matmul.k, depth.begin), panel,
                    column, lanes.width));
      }
    });
  }

  /// `dots` holds one vector of each row.
  void addSpan(Index firstRow, Index current, Index column, Values dots,
               KernelScope::Arguments parameters) {
    auto evaluate = [&](Value value) {
      return lanes.widen(matmul.scope.evaluate(lanes, value, {}, parameters));
    };
    auto rows = static_cast<int64_t>(dots.size());
    auto place = [&](int64_t row) -> Value {
      return (firstRow + row) * matmul.columns + column;
    };
    Values scales;
    Values totals;
    for (int64_t row = 0; row < rows; ++row) {
      auto load = [&](Field field) -> Value {
        return b.create<memref::LoadOp>(
            fields, placeField(firstRow + row, current, field));
      };
      Bits offset(b, lanes.widen(load(Field::Offset)));
      if (!hasOneZeroPoint())
        offset = offset * moveZeroPoint(evaluate(right.zeroPoint));
      if (isShifted)
        offset = offset + Bits(b, lanes.widen(load(Field::Shift))) *
                              b.create<vector::LoadOp>(
                                   VectorType::get(lanes.width, b.getI32Type()),
                                   columnSums,
                                   Value(current * matmul.columns + column))
                                  .getResult();
      dots[row] = offset + dot.getSums(b, dots[row]);
      scales.push_back(
          left.scale ? Bits(b, load(Field::Scale)).as(b.getF32Type()) : one());
      totals.push_back(b.create<vector::LoadOp>(
          VectorType::get(lanes.width, matmul.sum), sums, place(row)));
      if (!matmul.sum.isF32())
        totals.back() = Bits(b, totals.back()) + dots[row];
    }
    if (matmul.sum.isF32())
      totals = applyTile(
          b, RescaleAttr::get(b.getContext(), lanes.width),
          {{dots, rows},
           {scales},
           {{right.scale ? evaluate(right.scale) : lanes.widen(one())}}},
          {totals, rows});
    for (int64_t row = 0; row < rows; ++row)
      b.create<vector::StoreOp>(totals[row], sums, place(row));
  }

  Value hasExtremeScale(const Point &row) {
    if (!metExtremeRow)
      return flag(b, false);
    return forRange(
        b, 0, matmul.k, span, flag(b, false), [&](Index k, ValueRange before) {
          Value scale = matmul.evaluate(LaneBuilder(b, 1), left.scale,
                                        matmul.at(row, matmul.matmul.k, k));
          return Values{either(b, before[0], isExtremeScale(b, scale))};
        })[0];
  }

  /// Only a row's and a panel's own scales decide, so that threads change no
  /// bit.
  void redoIfExtreme(const Point &origin, Range rows, Index panel) {
    Value inPanel = matmul.hasExtremeScale(origin, panel), inAny = inPanel;
    if (metExtremeRow) {
      Bits met(b, b.create<memref::LoadOp>(metExtremeRow, Value(Index(b, 0))));
      inAny = either(b, inPanel, met.equals(1));
    }
    forRange(b, rows.begin, rows.end.onlyIf(inAny, 0), 1, [&](Index row) {
      Point start = matmul.at(origin, matmul.matmul.m, row);
      when(b, either(b, inPanel, hasExtremeScale(start)), [&] {
        forRange(b, 0, matmul.columns, lanes.width, [&](Index column) {
          b.create<vector::StoreOp>(multiplyAsWritten(start, panel, column),
                                    sums, Value(column));
        });
        finish(origin, {row, row + 1}, panel);
      });
    });
  }

  /// Gives one vector of sums, with each element scaled before it is
  /// multiplied.
  Value multiplyAsWritten(const Point &start, Index panel, Index column) {
    const Factor &weight = matmul.matmul.b;
    Operation *addition = matmul.stage.root.getBody()
                              ->getTerminator()
                              ->getOperand(0)
                              .getDefiningOp();
    auto addProduct = [&](ArrayRef<Index> k, ValueRange before) {
      Point point = matmul.at(start, matmul.matmul.k, k[0]);
      KernelScope::Arguments known =
          matmul.readParameters(point, panel, column, lanes.width);
      known[weight.getElement()] =
          readElements(matmul.countRowsBefore(start, panel), k[0], column);
      Value product = b.create<arith::MulFOp>(
          matmul.evaluate(lanes, a.value, point),
          lanes.widen(matmul.scope.evaluate(lanes, weight.value, {}, known)));
      return Values{b.create<arith::AddFOp>(before[0], product)};
    };
    return forTerms(b, TermLoop{Index(b, 0), matmul.k, Index(b, 1)}, addition,
                    kContractionChunk, zeros(lanes.width, matmul.sum),
                    addProduct)[0];
  }

  /// One vector of row `k` of the panel at `start`, as the program has them.
  Value readElements(Index start, Index k, Index column) {
    int64_t perWord = 32 / bits;
    Index slot = k % (32 / weightBits);
    Value shift = b.create<arith::IndexCastOp>(
        b.getI32Type(),
        Value(slot / perWord * weightBits + slot % perWord * bits));
    Bits stored(b, matmul.loadWords(start + k - slot, column, lanes.width));
    Bits elements =
        stored >> lanes.widen(shift) ^ (right.isSigned << (weightBits - 1));
    return fromStorage(b, elements.resize(8),
                       matmul.matmul.b.getElement().getType());
  }

  MatmulScope &matmul;
  Builder &b;
  const Factor &a;
  QuantizedIntegers left;
  QuantizedIntegers right;
  /// Of the integers that the instruction multiplies.
  int64_t bits;
  /// Whether there is a p.
  bool isShifted;
  int64_t weightBits;
  LaneBuilder lanes;
  DotAttr dot;
  int64_t vectors;
  int64_t tileRows;
  int64_t span;
  Index spans;
  Index padded;
  Index rowWords;
  Value words;
  Value fields;
  Value columnSums;
  /// One word: whether a row that this task packed has an extreme scale. Null
  /// if none can.
  Value metExtremeRow;
  Value copied;
  Value sums;
  /// Of one tile, over the chunks so far. Null if one chunk has all the spans.
  Value chunkTotals;
};

} // namespace

void emitDotKernel(MatmulScope &matmul, const Target &target) {
  DotKernel(matmul, target).emit();
}

} // namespace tercet::cpu
