#include "backends/cpu/codegen/DotOperands.h"

#include "backends/cpu/codegen/Floats.h"
#include "compiler/codegen/KernelInterface.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <bit>

using namespace mlir;

namespace tercet::cpu {

/// The longest spans whose sums cannot overflow, in 16 bits and in 32.
constexpr int64_t kMaxNibbleSpan = 32, kMaxWordSpan = 4096;

DotOperands::DotOperands(MatmulScope &matmul)
    : matmul(matmul), b(matmul.b), left(matchQuantizedIntegers(matmul.matmul.a)
                                            .value_or(QuantizedIntegers())),
      right(matchQuantizedIntegers(matmul.matmul.b)
                .value_or(QuantizedIntegers())),
      bits(matmul.matmul.getDotBits()),
      lowering(bits == 8 && !left.isSigned && !matmul.matmul.keepsSigns() ? 128
                                                                          : 0),
      isShifted(bits == 8 && (left.zeroPoint || lowering != 0)),
      weightBits(getStorageBits(matmul.matmul.b.getElement().getType())),
      group(matmul.matmul.hasSixBits ? Matmul::kSixBitGroup : 32 / weightBits),
      span(matmul.matmul.getSpan(
          matmul.matmul.a,
          matmul.matmul.getSpan(matmul.matmul.b,
                                matmul.matmul.dotForm == "nibbles"
                                    ? kMaxNibbleSpan
                                    : kMaxWordSpan))),
      spans(matmul.k.ceilDiv(span)), padded(matmul.k.roundUp(Matmul::kMaxSpan)),
      // Whole lines, and one more to keep rows from falling into the same sets.
      rowWords((padded * bits / 32).roundUp(16) + 16) {}

void DotOperands::allocate(Index height) {
  Task &task = matmul.task;
  words = task.allocateScratch(b.getIntegerType(bits),
                               height * rowWords * (32 / bits));
  fields = task.allocateScratch(b.getI32Type(), height * spans * countFields());
  if (mayHaveExtremeScale(matmul.matmul.a)) {
    metExtreme = task.allocateScratch(b.getI32Type(), Index(b, 1));
    setMetExtreme(0);
  }
  if (matmul.matmul.isPackedLate)
    matmul.latePanel = task.allocateScratch(
        b.getI8Type(), padded * matmul.columns * weightBits / 8);
}

Range DotOperands::getDepth(Index current) const {
  Index begin = current * span;
  return {begin,
          span <= Matmul::kMaxSpan ? begin + span : (begin + span).min(padded)};
}

bool DotOperands::hasOneZeroPoint() const {
  return !right.zeroPoint || matchPattern(right.zeroPoint, m_Constant());
}

Bits DotOperands::moveZeroPoint(Value zeroPoint) {
  return toInteger(zeroPoint) + matmul.matmul.getBias();
}

Bits DotOperands::toInteger(Value zeroPoint) {
  if (getElementTypeOrSelf(zeroPoint).isF32())
    return {b,
            b.create<arith::FPToSIOp>(
                withElement(zeroPoint.getType(), b.getI32Type()), zeroPoint)};
  return Bits(b, zeroPoint).resize(32, /*isSigned=*/true);
}

Value DotOperands::placeField(Index row, Index current, Field field) const {
  return (row * spans + current) * countFields() + static_cast<int64_t>(field);
}

TensorView DotOperands::getRow(Index row) const {
  TensorView view =
      TensorView::getDense(b, words, b.getIntegerType(bits), padded);
  view.offset = row * rowWords * (32 / bits);
  return view;
}

void DotOperands::setMetExtreme(int32_t value) {
  b.create<memref::StoreOp>(
      b.create<arith::ConstantOp>(b.getI32IntegerAttr(value)), metExtreme,
      Value(Index(b, 0)));
}

Value DotOperands::metExtremeRow() {
  if (!metExtreme)
    return flag(b, false);
  return Bits(b, b.create<memref::LoadOp>(metExtreme, Value(Index(b, 0))))
      .equals(1);
}

void DotOperands::packRows(const Point &origin, Range rows) {
  // In two loops, since a load waits long for stores that it only overlaps.
  for (auto step : {&DotOperands::copyRow, &DotOperands::addFields})
    forRange(b, rows.begin, rows.end, 1, [&](Index row) {
      (this->*step)(matmul.at(origin, matmul.matmul.m, row), row - rows.begin);
    });
}

void DotOperands::copyRow(const Point &start, Index row) {
  const Factor &a = matmul.matmul.a;
  ArrayRef<unsigned> loops = matmul.matmul.k;
  TensorView view = getRow(row);
  if (!matmul.k.isMultipleOf(Matmul::kMaxSpan))
    b.create<vector::StoreOp>(
        makeZeros(b, Matmul::kMaxSpan, view.element), words,
        Value(view.offset + padded.max(Matmul::kMaxSpan) - Matmul::kMaxSpan));
  auto compute = [&](const LaneBuilder &all, const Point &point) -> Value {
    Bits value = Bits(b, matmul.evaluate(all, a.getElement(), point))
                     .resize(bits, left.isSigned);
    if (isShifted)
      return value - lowering;
    if (left.zeroPoint)
      value =
          value -
          toInteger(matmul.evaluate(all, left.zeroPoint, point)).resize(bits);
    return value;
  };

  std::optional<MatmulScope::Runs> runs = matmul.findRuns();
  int64_t length = (runs ? runs->length : matmul.k).getConstant().value_or(0);
  if (length == 0 || llvm::any_of(loops, [&](unsigned loop) {
        return a.getBlockSize(loop) != 0;
      }))
    return matmul.forRuns({Index(b, 0), matmul.k}, [&](Range run) {
      TensorView part = view;
      part.offset = view.offset + run.begin;
      matmul.copyRun(start, run, part, std::min(span, Matmul::kMaxSpan),
                     compute);
    });
  // The last vector of a run overlaps the one before, since masks of bytes are
  // slow before AVX-512.
  LaneBuilder all(b, std::min(std::bit_floor<uint64_t>(length),
                              uint64_t{Matmul::kMaxSpan}));
  forRange(b, 0, matmul.k, length, [&](Index run) {
    Point point = matmul.at(start, loops, run);
    Index first(b, point[loops.back()].value);
    auto copy = [&](Index i) {
      point[loops.back()] = all.count(first + i);
      all.store(view, all.getAddress(view, all.count(run + i)),
                compute(all, point));
    };
    forRange(b, 0, length - length % all.width, all.width, copy);
    if (length % all.width != 0)
      copy(Index(b, length - all.width));
  });
}

void DotOperands::addFields(const Point &start, Index row) {
  LaneBuilder part(b, std::min(span, Matmul::kMaxSpan));
  TensorView view = getRow(row);
  auto getInteger = [&](int32_t number) {
    return Bits(b, b.create<arith::ConstantOp>(b.getI32IntegerAttr(number)));
  };
  forRange(b, 0, spans, 1, [&](Index current) {
    Range depth = getDepth(current);
    auto store = [&](Field field, Value word) {
      b.create<memref::StoreOp>(word, fields, placeField(row, current, field));
    };
    auto evaluate = [&](Value parameter) {
      return matmul.evaluate(LaneBuilder(b, 1), parameter,
                             matmul.at(start, matmul.matmul.k, depth.begin));
    };
    Values totals = forRange(
        b, 0, span == part.width ? Index(b, span) : depth.getSize(), part.width,
        makeZeros(b, part.width, b.getI32Type()),
        [&](Index i, ValueRange before) {
          Value values =
              part.load(view,
                        part.getAddress(view, part.count(depth.begin + i)))
                  .value;
          return Values{
              Bits(b, values).resize(32, !matmul.matmul.keepsSigns()) +
              before[0]};
        });
    Bits total(b, b.create<vector::ReductionOp>(vector::CombiningKind::ADD,
                                                totals[0]));
    if (isShifted) {
      Bits shift = getInteger(lowering);
      if (left.zeroPoint)
        shift = shift - toInteger(evaluate(left.zeroPoint));
      store(Field::Shift, shift);
      total = total + shift * b.create<arith::IndexCastOp>(
                                   b.getI32Type(),
                                   depth.end.min(matmul.k) - depth.begin)
                                  .getResult();
    }
    if (hasOneZeroPoint())
      total = total * moveZeroPoint(right.zeroPoint ? evaluate(right.zeroPoint)
                                                    : getInteger(0));
    if (hasOffset())
      store(Field::Offset, total * -1);
    if (!left.scale)
      return;
    Value scale = evaluate(left.scale);
    store(Field::Scale, Bits(b, scale));
    if (metExtreme)
      when(b, isExtremeScale(b, scale), [&] { setMetExtreme(1); });
  });
}

Value DotOperands::readWord(Index row, Index word) {
  Value parts = b.create<vector::LoadOp>(
      VectorType::get(32 / bits, b.getIntegerType(bits)), words,
      Value((row * rowWords + word) * (32 / bits)));
  return b.create<vector::ExtractOp>(
      b.create<vector::BitCastOp>(VectorType::get(1, b.getI32Type()), parts),
      0);
}

Value DotOperands::readField(Index row, Index current, Field field) {
  return b.create<memref::LoadOp>(fields, placeField(row, current, field));
}

/// Where in its word the layout Dots has that row of a group.
template <typename Number>
static Number placeInWord(Number slot, int64_t bits, int64_t weightBits) {
  return slot / (32 / bits) * weightBits + slot % (32 / bits) * bits;
}

void DotOperands::packPanel(const Point &origin, Index panel) {
  if (!matmul.latePanel)
    return;
  const Matmul &shape = matmul.matmul;
  Index first = panel * matmul.columns;
  VectorLoop along{first,
                   (first + matmul.columns).min(matmul.n),
                   matmul.n,
                   matmul.columns,
                   1,
                   /*isAligned=*/true};
  along.emit(b, [&](const LaneBuilder &lanes, Lanes column) {
    forRange(b, 0, padded, group, [&](Index top) {
      Bits packed(b, makeZeros(b, matmul.columns, b.getI32Type()));
      for (int64_t slot = 0; slot < group; ++slot) {
        Point point =
            matmul.at(origin, shape.k, (top + slot).min(matmul.k - 1));
        point[shape.n] = column;
        Bits elements =
            Bits(b, matmul.evaluate(lanes, shape.b.getElement(), point))
                .resize(32);
        elements = (elements + shape.getBias()) &
                   llvm::maskTrailingOnes<uint64_t>(weightBits);
        packed = packed | Value(elements.onlyIf(top + slot < matmul.k, 0)
                                << placeInWord(slot, bits, weightBits));
      }
      b.create<vector::StoreOp>(
          b.create<vector::BitCastOp>(
              VectorType::get(matmul.columns * 4, b.getI8Type()), packed),
          matmul.latePanel, Value(matmul.placeWords(top, Index(b, 0))));
    });
  });
}

Value DotOperands::readIntegers(Index start, Index k, int64_t slot,
                                Index column, int64_t width) {
  if (matmul.matmul.hasSixBits) {
    constexpr uint64_t kEachByte = 0x01010101;
    auto load = [&](int64_t word) {
      return Bits(b, matmul.loadWords(start + k - slot, column, width, word));
    };
    if (slot / 4 < 3)
      return load(slot / 4) & 63 * kEachByte;
    return (load(0) >> 6 & 3 * kEachByte) |
           Value(load(1) >> 4 & 12 * kEachByte) |
           Value(load(2) >> 2 & 48 * kEachByte);
  }
  uint64_t mask = 0;
  for (int64_t shift = 0; shift < 32; shift += bits)
    mask |= llvm::maskTrailingOnes<uint64_t>(weightBits) << shift;
  Bits stored(b, matmul.loadWords(start + k - slot, column, width));
  return stored >> placeInWord(slot, bits, weightBits) & mask;
}

Value DotOperands::readElements(const LaneBuilder &lanes, Index start, Index k,
                                Index column) {
  Index slot = k % (32 / weightBits);
  Value shift = b.create<arith::IndexCastOp>(
      b.getI32Type(), Value(placeInWord(slot, bits, weightBits)));
  Index first = k - k % group;
  Bits stored(b, matmul.loadWords(start + first, column, lanes.width));
  for (int64_t row = 0; matmul.matmul.hasSixBits && row < group; row += 4)
    stored = Bits(b, readIntegers(start, first + row, row, column, lanes.width))
                 .onlyIf((k - slot).equals(first + row), stored);
  Bits elements = (stored >> lanes.widen(shift)) - matmul.matmul.getBias();
  return fromStorage(b, elements.resize(8),
                     matmul.matmul.b.getElement().getType());
}

} // namespace tercet::cpu
