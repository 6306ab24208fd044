// for each block of rows
//   pack A                              a record for each span of each row
//   for each panel
//     for each span
//       split B into nibbles            they stay in registers
//       for each row, multiply          the sums stay in L1
//     run the epilogue
//
// The instruction multiplies signed by unsigned bytes and saturates at 16 bits.
// It is given nibbles of B, for which a whole span cannot reach that limit, so
// an 8-bit weight takes two passes.
//
// A is made signed and B unsigned by moving their zero points, p and q. Then
//   sum((a - p) * (b - q)) = sum(a * b) - q * sum(a - p) - p * sum(b).

#include "backends/cpu/codegen/DotKernel.h"

#include "backends/cpu/codegen/Descriptors.h"
#include "compiler/codegen/Bits.h"
#include "compiler/codegen/Tiles.h"
#include "compiler/ir/Program.h"
#include "compiler/ir/Quantization.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::cpu {
namespace {

/// The records of a block of rows are read for each panel, so they stay in L2.
constexpr int64_t kBlockBytes = 192 << 10;
constexpr int64_t kMinRows = 8;
constexpr int64_t kMaxRows = 64;

/// Each task packs A again.
constexpr int64_t kTasksPerThread = 4;

/// The words of a record after its elements.
enum class Field : uint8_t { NegatedSum, Scale, NegatedZeroPoint };

class DotKernel {
public:
  DotKernel(MatmulScope &matmul, const Target &target)
      : matmul(matmul), b(matmul.b), a(matmul.matmul.a), w(matmul.matmul.b),
        left(matchQuantizedIntegers(a).value_or(QuantizedIntegers())),
        right(matchQuantizedIntegers(w).value_or(QuantizedIntegers())),
        lanes(b, std::min(target.dotBytes / 4, matmul.columns)),
        span(std::min(matmul.matmul.getSpan(a), matmul.matmul.getSpan(w))),
        quads(span / 4), spans(matmul.k.ceilDiv(span)),
        isWide(getStorageBits(w.getElement().getType()) == 8),
        isShifted(!left.isSigned && a.getElement().getType().isInteger(8)),
        hasZeroPoint(left.zeroPoint || isShifted),
        recordWords(quads + 2 + hasZeroPoint) {}

  void emit() {
    Task &task = matmul.task;
    Index most = (Index(b, kBlockBytes) / (spans.max(1) * recordWords * 4))
                     .max(kMinRows)
                     .min(kMaxRows);
    Index blocks = matmul.m.ceilDiv(most);
    Index height = matmul.m.ceilDiv(blocks.max(1));
    row = task.allocateScratch(b.getI8Type(), spans * span);
    records =
        task.allocateScratch(b.getI32Type(), spans * height * recordWords);
    sums = task.allocateScratch(matmul.sum, height * matmul.columns);
    if (isWide)
      highSums = task.allocateScratch(b.getI32Type(), height * lanes.width);

    Index batch = matmul.count(matmul.matmul.batch);
    Index panels = matmul.n.ceilDiv(matmul.columns);
    auto [begin, end] = task.share(
        batch * blocks * panels,
        task.countTasks(batch * matmul.m * matmul.n * matmul.k.max(1),
                        kTasksPerThread));
    forRange(b, begin, end, 1, [&](Index unit) {
      Index panel = unit % panels.max(1);
      Index block = unit / panels.max(1) % blocks;
      Point origin = matmul.getOrigin(unit / panels.max(1) / blocks);
      Range rows{(block * height).min(matmul.m),
                 (block * height + height).min(matmul.m)};
      when(b, either(b, unit.equals(begin), panel.equals(0)),
           [&] { packA(origin, rows); });
      multiply(origin, rows.getSize(), panel);
      matmul.finish(origin, rows, {panel, panel + 1},
                    TensorView::getDense(b, sums, matmul.sum,
                                         {height, Index(b, matmul.columns)}));
    });
  }

private:
  Bits integer(int64_t value) {
    return {b, b.create<arith::ConstantOp>(
                   b.getI32IntegerAttr(static_cast<int32_t>(value)))};
  }

  Bits toInteger(Value zeroPoint) {
    if (getElementTypeOrSelf(zeroPoint).isF32())
      return {b,
              b.create<arith::FPToSIOp>(
                  withElement(zeroPoint.getType(), b.getI32Type()), zeroPoint)};
    return Bits(b, zeroPoint).resize(32, /*isSigned=*/true);
  }

  Value one() { return b.create<arith::ConstantOp>(b.getF32FloatAttr(1)); }

  Index getField(Index record, Field field) const {
    return record + quads + static_cast<int64_t>(field);
  }

  Value load(Index word) {
    return b.create<memref::LoadOp>(records, Value(word));
  }

  void packA(const Point &origin, Range rows) {
    LaneBuilder scalar(b, 1);
    LaneBuilder bytes(b, span);
    forRange(b, rows.begin, rows.end, 1, [&](Index current) {
      Point start = matmul.at(origin, matmul.matmul.m, current);
      TensorView view = TensorView::getDense(b, row, b.getI8Type(), matmul.k);
      matmul.forRuns({Index(b, 0), matmul.k}, [&](Range run) {
        TensorView part = view;
        part.offset = run.begin;
        matmul.copyRun(start, run, a.getElement(), part, Matmul::kMaxSpan);
      });

      forRange(b, 0, spans, 1, [&](Index i) {
        Index record =
            (i * rows.getSize() + current - rows.begin) * recordWords;
        auto store = [&](Field field, Value value) {
          b.create<memref::StoreOp>(value, records,
                                    Value(getField(record, field)));
        };
        Point point = matmul.at(start, matmul.matmul.k, i * span);
        Index length = matmul.k.isMultipleOf(span)
                           ? Index(b, span)
                           : (matmul.k - i * span).min(span);
        Bits elements =
            Bits(b, bytes.load(view, bytes.count(i * span)).value)
                .resize(a.getElement().getType().getIntOrFloatBitWidth())
                .resize(8, left.isSigned) ^
            (isShifted ? 0x80 : 0);
        if (!length.is(span))
          elements = elements.onlyIf(bytes.takeFirst(length), 0);
        b.create<vector::StoreOp>(
            b.create<vector::BitCastOp>(VectorType::get(quads, b.getI32Type()),
                                        elements),
            records, Value(record));

        // Unsigned bytes have an instruction that adds them up.
        Bits total =
            Bits(b,
                 b.create<vector::ReductionOp>(vector::CombiningKind::ADD,
                                               (elements ^ 0x80).resize(32))) -
            span * 0x80;
        Bits negated = integer(isShifted ? 0x80 : 0);
        if (left.zeroPoint)
          negated = negated -
                    toInteger(matmul.evaluate(scalar, left.zeroPoint, point));
        Value count =
            b.createOrFold<arith::IndexCastOp>(b.getI32Type(), Value(length));
        store(Field::NegatedSum, integer(0) - (total + negated * count));
        if (left.scale)
          store(Field::Scale,
                Bits(b, matmul.evaluate(scalar, left.scale, point)));
        if (hasZeroPoint)
          store(Field::NegatedZeroPoint, negated);
      });
    });
  }

  /// The low or the high nibbles of a span, a word for each four values of k.
  Values splitNibbles(Index first, Index column, bool isHigh) {
    constexpr uint64_t kLowNibbles = 0x0F0F0F0F;
    Values nibbles;
    for (int64_t quad = 0; quad < quads; ++quad) {
      Bits words(b, matmul.loadWords(first + (isWide ? quad : quad & ~1) * 4,
                                     column, lanes.width));
      nibbles.push_back(words >> ((isWide ? isHigh : quad % 2) * 4) &
                        kLowNibbles);
    }
    return nibbles;
  }

  /// Of each column.
  Bits addUp(ValueRange nibbles) {
    Bits bytes(b, nibbles.front());
    for (Value next : nibbles.drop_front())
      bytes = bytes + next;
    constexpr uint64_t kLowBytes = 0x00FF00FF;
    Bits pairs = (bytes & kLowBytes) + (bytes >> 8 & kLowBytes);
    return (pairs & 0xFFFF) + (pairs >> 16);
  }

  Tile loadQuads(Index record) {
    Tile tile{{}, 1};
    for (int64_t quad = 0; quad < quads; ++quad)
      tile.parts.push_back(load(record + quad));
    return tile;
  }

  Value dot(Index record, const Values &nibbles, Value start) {
    return applyTile(b, DotAttr::get(b.getContext(), lanes.width, quads),
                     {loadQuads(record), {nibbles, quads}}, {{start}, 1})[0];
  }

  void multiply(const Point &origin, Index rows, Index panel) {
    auto type = VectorType::get(matmul.columns, matmul.sum);
    forRange(b, 0, rows, 1, [&](Index i) {
      b.create<vector::StoreOp>(
          b.create<arith::ConstantOp>(b.getZeroAttr(type)), sums,
          Value(i * matmul.columns));
    });
    Index start = matmul.countRowsBefore(origin, panel);
    forRange(b, 0, spans, 1, [&](Index i) {
      matmul.prefetchWords(start + i * span, span);
      Point point = matmul.at(origin, matmul.matmul.k, i * span);
      for (int64_t column = 0; column < matmul.columns; column += lanes.width)
        multiplySpan(
            i * rows, rows, start + i * span, Index(b, column),
            matmul.readParameters(point, panel, Index(b, column), lanes.width));
    });
  }

  void multiplySpan(Index firstRecord, Index rows, Index firstRow, Index column,
                    KernelScope::Arguments parameters) {
    auto evaluate = [&](Value value) {
      return lanes.widen(matmul.scope.evaluate(lanes, value, {}, parameters));
    };
    auto forRows = [&](function_ref<void(Index row, Index record)> body) {
      forRange(b, 0, rows, 1,
               [&](Index i) { body(i, (firstRecord + i) * recordWords); });
    };
    auto integers = VectorType::get(lanes.width, b.getI32Type());
    Bits zeros(b, lanes.widen(Value(integer(0))));

    Bits total = zeros;
    if (isWide) {
      Values nibbles = splitNibbles(firstRow, column, /*isHigh=*/true);
      total = addUp(nibbles) << 4;
      forRows([&](Index i, Index record) {
        b.create<vector::StoreOp>(Bits(b, dot(record, nibbles, zeros)) << 4,
                                  highSums, Value(i * lanes.width));
      });
    }
    Values nibbles = splitNibbles(firstRow, column, /*isHigh=*/false);
    total = total + addUp(nibbles);
    Bits moved = right.zeroPoint ? toInteger(evaluate(right.zeroPoint)) : zeros;
    if (right.isSigned)
      moved = moved + (isWide ? 0x80 : 0x8);
    Value scale = right.scale ? evaluate(right.scale) : lanes.widen(one());

    forRows([&](Index i, Index record) {
      auto times = [&](Bits factor, Field field) {
        return factor * lanes.widen(load(getField(record, field)));
      };
      Bits offset = times(moved, Field::NegatedSum);
      if (hasZeroPoint)
        offset = offset + times(total, Field::NegatedZeroPoint);
      if (isWide)
        offset = offset + Value(b.create<vector::LoadOp>(
                              integers, highSums, Value(i * lanes.width)));
      Value place = i * matmul.columns + column;
      Value before =
          b.create<vector::LoadOp>(integers.clone(matmul.sum), sums, place);
      Value after;
      if (matmul.sum.isF32()) {
        Value rowScale = left.scale
                             ? Bits(b, load(getField(record, Field::Scale)))
                                   .as(b.getF32Type())
                             : one();
        after =
            applyTile(b, ScaledDotAttr::get(b.getContext(), lanes.width, quads),
                      {loadQuads(record),
                       {nibbles, quads},
                       {{offset}, 1},
                       {{rowScale}},
                       {{scale}}},
                      {{before}, 1})[0];
      } else {
        after = dot(record, nibbles, offset + before);
      }
      b.create<vector::StoreOp>(after, sums, place);
    });
  }

  MatmulScope &matmul;
  Builder &b;
  const Factor &a;
  const Factor &w;
  QuantizedIntegers left;
  QuantizedIntegers right;
  LaneBuilder lanes;
  int64_t span;
  int64_t quads;
  Index spans;
  bool isWide;
  /// A is moved to be signed.
  bool isShifted;
  bool hasZeroPoint;
  int64_t recordWords;
  Value row;
  Value records;
  Value sums;
  Value highSums;
};

} // namespace

void emitDotKernel(MatmulScope &matmul, const Target &target) {
  DotKernel(matmul, target).emit();
}

} // namespace tercet::cpu
