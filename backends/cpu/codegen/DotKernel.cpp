// for each block of rows
//   pack A                              stays in L2
//   for each panel, and each few rows
//     for each span of k
//       split B's words, and multiply   the integer sums stay in registers
//       correct for the zero points, scale, and add to the sums in L1
//     run the epilogue
// do again, term by term, whatever met an extreme scale
//
// AMX takes 32 rows at once, and stores the integer sums of each span. Those
// are exact, so it gives the bits that vectors give.

#include "backends/cpu/codegen/DotKernel.h"

#include "backends/cpu/codegen/AcrossRows.h"
#include "backends/cpu/codegen/Blocking.h"
#include "backends/cpu/codegen/DotOperands.h"
#include "backends/cpu/codegen/Floats.h"
#include "backends/cpu/codegen/RowBlocks.h"
#include "backends/cpu/codegen/SmallWeights.h"
#include "compiler/codegen/LongSums.h"
#include "compiler/codegen/Tiles.h"

using namespace mlir;

namespace tercet::cpu {
namespace {

constexpr Threshold kMaxBlockRows{"rows in a block of dots", 128, 4};
constexpr int64_t kMaxTileRows = 4;
/// Each task packs A again.
constexpr int64_t kTasksPerThread = 4;

class DotKernel : DotOperands {
public:
  DotKernel(MatmulScope &matmul, const Target &target)
      : DotOperands(matmul),
        lanes(b, std::min(target.integerBytes / 4, matmul.columns)),
        dot(DotAttr::get(b.getContext(), lanes.width, matmul.matmul.dotForm,
                         matmul.matmul.keepsSigns())),
        vectors(matmul.columns / lanes.width),
        tileRows(std::clamp<int64_t>(target.vectorRegisters / 2 / vectors, 1,
                                     kMaxTileRows)),
        usesAmx(flag(b, false)), finisher(matmul) {
    if (matmul.matmul.unit != Matmul::Unit::Amx)
      return;
    usesAmx = Index(b, kLeastTileRows.get(b.getContext())) <= matmul.meanRows;
    // All tiles of a factor have one shape, and a whole one takes 64 bytes of
    // k.
    bool fillsTiles =
        span % (4 * kTileSide) == 0 && padded.isMultipleOf(4 * kTileSide);
    amx = AmxAttr::get(
        b.getContext(), b.getI32Type(), fillsTiles ? kTileSide : kTileSide / 2,
        target.isEmulated && !target.isTrapped, matmul.matmul.keepsSigns());
  }

  void emit() {
    Index height = chooseHeight();
    allocateScratch(height);
    Index work = matmul.count(matmul.matmul.batch) * matmul.m * matmul.n *
                 matmul.k.max(1);
    RowBlocks blocks(matmul, height, matmul.n.ceilDiv(matmul.columns),
                     matmul.task.countTasks(work, kTasksPerThread));
    blocks.forEach([&](const Point &origin, Range rows, Range panels) {
      packRows(origin, rows);
      forRange(b, panels.begin, panels.end, 1,
               [&](Index panel) { multiplyByPanel(origin, rows, panel); });
    });
    // Apart from that loop, which has no register to spare.
    if (mayHaveExtremeScale(matmul.matmul.a) ||
        mayHaveExtremeScale(matmul.matmul.b))
      blocks.forEach([&](const Point &origin, Range rows, Range panels) {
        forRange(b, panels.begin, panels.end, 1,
                 [&](Index panel) { redoIfExtreme(origin, rows, panel); });
      });
  }

private:
  void multiplyByPanel(const Point &origin, Range rows, Index panel) {
    packPanel(origin, panel);
    if (smallWeights)
      smallWeights->find(matmul.countRowsBefore(origin, panel), rows.getSize());
    if (isShifted)
      sumColumns(origin, panel);
    when(b, usesAmx, [&] { multiplyOnTiles(origin, rows.getSize(), panel); });
    when(b, negate(b, usesAmx),
         [&] { multiplyInVectors(origin, rows.getSize(), panel); });
    finish(origin, rows, panel);
  }

  Index chooseHeight() {
    // AMX needs more rows to hide the fetching of B, and has a larger L2.
    Index scale = Index(b, 4).onlyIf(usesAmx, 1),
          multiple = Index(b, kBlockSide).onlyIf(usesAmx, tileRows);
    Index most = (Index(b, kBlockBytes.get(b.getContext())) / (rowWords * 4))
                     .max(tileRows)
                     .min(kMaxBlockRows.get(b.getContext())) *
                 scale;
    return matmul.m.ceilDiv(matmul.m.ceilDiv(most).max(1))
        .max(1)
        .roundUp(multiple);
  }

  void allocateScratch(Index height) {
    Task &task = matmul.task;
    allocate(height);
    if (llvm::is_contained({"narrow", "split"}, dot.getForm()) &&
        dot.getSignedB() && hasMostlySmallElements(matmul.matmul.b) &&
        span >= Matmul::kMaxSpan)
      smallWeights.emplace(static_cast<DotOperands &>(*this), lanes.width);
    if (isShifted)
      columnSums = task.allocateScratch(b.getI32Type(), spans * matmul.columns);
    sums = task.allocateScratch(
        matmul.sum, (height + finisher.countSpareRows()) * matmul.columns);
    if (matmul.sum.isF32() &&
        spans.getConstant().value_or(INT64_MAX) > kContractionChunk)
      chunkTotals = task.allocateScratch(
          matmul.sum, Index(b, (amx ? kBlockSide : tileRows) * matmul.columns));
    if (amx)
      spanSums = task.allocateScratch(
          b.getI32Type(), Index(b, 2 * kBlockSide * matmul.columns));
    if (amx && matmul.getStoredBits() < 8)
      bytes = task.allocateScratch(
          b.getI32Type(), (padded / 4 * matmul.columns).onlyIf(usesAmx, 0));
  }

  void finish(const Point &origin, Range rows, Index panel) {
    finisher.finish(
        origin, rows, {panel, panel + 1},
        TensorView::getDense(b, sums, matmul.sum,
                             {rows.getSize(), Index(b, matmul.columns)}));
  }

  /// Gives a word of A, by its row in a tile and its place in that row.
  using Words = function_ref<Value(int64_t row, Index word)>;

  /// Adds `count` products from `k` on to the sums of `rows` rows.
  Values step(DotAttr descriptor, Words read, int64_t rows, Index start,
              Index k, int64_t count, Values dots) {
    int64_t perWord = 32 / bits, words = descriptor.getNativeShape().back();
    for (int64_t i = 0; i < count; i += words * perWord) {
      Values column, parts;
      for (int64_t row = 0; row < rows; ++row)
        for (int64_t word = 0; word < words; ++word)
          column.push_back(read(row, k / perWord + i / perWord + word));
      for (int64_t first = i; first < i + words * perWord; first += perWord)
        for (int64_t vector = 0; vector < vectors; ++vector)
          parts.push_back(readIntegers(start, k + first, first % group,
                                       Index(b, vector * lanes.width),
                                       lanes.width));
      dots = applyTile(b, descriptor, {{column, rows}, {parts, words}},
                       {dots, rows});
    }
    return dots;
  }

  Values multiplySpan(Words read, int64_t rows, Index start, Range depth,
                      function_ref<void(Index k, int64_t count)> prefetch) {
    int64_t unrolled = std::min(span, Matmul::kMaxSpan);
    return forRange(
        b, 0, span == unrolled ? Index(b, span) : depth.getSize(), unrolled,
        Values(rows * vectors, makeZeros(b, lanes.width, b.getI32Type())),
        [&](Index i, ValueRange before) {
          Index first = depth.begin + i;
          prefetch(first, unrolled);
          auto multiply = [&](DotAttr descriptor) {
            // LLVM turns a long run of additions into a tree, for which only
            // one row has the registers.
            int64_t run =
                rows == 1
                    ? unrolled
                    : std::max(group, 32 / weightBits *
                                          descriptor.getNativeShape().back());
            return forRange(b, 0, unrolled, run, before,
                            [&](Index j, ValueRange carried) {
                              return step(descriptor, read, rows, start,
                                          first + j, run, carried);
                            });
          };
          if (!smallWeights)
            return multiply(dot);
          return branch(
              b, smallWeights->includes(first), before.getTypes(),
              [&] {
                return multiply(
                    DotAttr::get(b.getContext(), lanes.width, "small", true));
              },
              [&] { return multiply(dot); });
        });
  }

  void sumColumns(const Point &origin, Index panel) {
    Value ones = b.create<arith::ConstantOp>(b.getI32IntegerAttr(0x01010101));
    Index start = matmul.countRowsBefore(origin, panel);
    forRange(b, 0, spans, 1, [&](Index current) {
      Values dots = multiplySpan([&](int64_t, Index) { return ones; }, 1, start,
                                 getDepth(current),
                                 [&](Index k, int64_t count) {
                                   matmul.prefetchWords(start + k, count);
                                 });
      for (int64_t vector = 0; vector < vectors; ++vector)
        b.create<vector::StoreOp>(
            dot.getSums(b, dots[vector]), columnSums,
            Value(current * matmul.columns + vector * lanes.width));
    });
  }

  /// Sets the sums of some rows, given what adds a chunk of the spans to them.
  void sumChunks(Index firstRow, Index rows,
                 function_ref<void(Range)> addChunk) {
    auto type = VectorType::get(matmul.columns, matmul.sum);
    auto forRows = [&](function_ref<void(Value inSums, Value inTotals)> body) {
      forRange(b, 0, rows, 1, [&](Index row) {
        body((firstRow + row) * matmul.columns, row * matmul.columns);
      });
    };
    auto load = [&](Value memref, Value place) -> Value {
      return b.create<vector::LoadOp>(type, memref, place);
    };
    Value zero = makeZeros(b, matmul.columns, matmul.sum);
    if (!spans.is(1))
      forRows([&](Value inSums, Value inTotals) {
        b.create<vector::StoreOp>(zero, sums, inSums);
        if (chunkTotals)
          b.create<vector::StoreOp>(zero, chunkTotals, inTotals);
      });
    if (!chunkTotals)
      return addChunk({Index(b, 0), spans});

    Index chunk = chooseChunk(b, matmul.k);
    forRange(b, 0, spans, chunk, [&](Index first) {
      addChunk({first, (first + chunk).min(spans)});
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

  KernelScope::Arguments readParameters(const Point &origin, Index panel,
                                        Index current, Index column) {
    return matmul.readParameters(
        matmul.at(origin, matmul.matmul.k, current * span), panel, column,
        lanes.width);
  }

  void multiplyInVectors(const Point &origin, Index height, Index panel) {
    Index first(b, 0), start = matmul.countRowsBefore(origin, panel);
    for (int64_t rows = tileRows; rows > 0; rows /= 2) {
      Index last = height - height % rows;
      forRange(b, std::exchange(first, last), last, rows, [&](Index top) {
        auto read = [&](int64_t row, Index word) {
          return readWord(top + row, word);
        };
        // Many tiles each fetch a share of the next panel, and few fetch ahead.
        auto prefetch = [&](Index k, int64_t count) {
          int64_t inLine = matmul.countRowsInLine();
          Value shares = both(b, flag(b, rows == tileRows && rows > 1),
                              Index(b, count / inLine * rows) <= height);
          Index row = start + padded * matmul.countPieces() + k +
                      top / rows * inLine % count;
          when(b, shares,
               [&] { matmul.prefetchWords(row, inLine, /*bytesAhead=*/0); });
          when(b, negate(b, shares),
               [&] { matmul.prefetchWords(start + k, count); });
        };
        sumChunks(top, Index(b, rows), [&](Range chunk) {
          forRange(b, chunk.begin, chunk.end, 1, [&](Index current) {
            Values dots =
                multiplySpan(read, rows, start, getDepth(current), prefetch);
            for (int64_t vector = 0; vector < vectors; ++vector) {
              Index column(b, vector * lanes.width);
              Values part;
              for (int64_t row = 0; row < rows; ++row)
                part.push_back(dot.getSums(b, dots[row * vectors + vector]));
              addSpan(top, current, column, part,
                      readParameters(origin, panel, current, column));
            }
          });
        });
      });
    }
  }

  /// Bytes are read from the weight itself, and narrower elements are spread
  /// out first.
  void multiplyOnTiles(const Point &origin, Index height, Index panel) {
    Index start = matmul.countRowsBefore(origin, panel);
    if (bytes)
      spreadToBytes(start);
    auto getGroup = [&](Index k, Index column) {
      return bytes ? WordMatrix{bytes, column * padded / 4, Index(b, kTileSide)}
                         .from(k / 4, 0)
                   : WordMatrix{matmul.getWords(),
                                matmul.placeWords(start + k, column) / 4,
                                Index(b, matmul.matmul.storedColumns)};
    };
    auto getSpanSums = [&](Index current) {
      return WordMatrix{spanSums, current % 2 * (kBlockSide * matmul.columns),
                        Index(b, matmul.columns)};
    };
    auto multiply = [&](Index top, Index current) {
      Range depth = getDepth(current);
      forRange(b, 0, matmul.columns, kBlockSide, [&](Index column) {
        SmallVector<WordMatrix> groups = {getGroup(depth.begin, column)};
        if (matmul.columns > kTileSide)
          groups.push_back(getGroup(depth.begin, column + kTileSide));
        multiplyTiles(
            b, amx, getRows().from(top, depth.begin / 4), groups,
            span == Matmul::kMaxSpan ? Index(b, span / 4) : depth.getSize() / 4,
            getSpanSums(current).from(0, column), /*accumulates=*/false);
      });
    };
    auto add = [&](Index top, Index rows, Index current) {
      forRange(b, 0, matmul.columns, lanes.width, [&](Index column) {
        KernelScope::Arguments parameters =
            readParameters(origin, panel, current, column);
        forRange(b, 0, rows, 1, [&](Index row) {
          Value dots = b.create<vector::LoadOp>(
              VectorType::get(lanes.width, b.getI32Type()), spanSums,
              Value(getSpanSums(current).from(row, column).offset));
          addSpan(top + row, current, column, {dots}, parameters);
        });
      });
    };
    forRange(b, 0, height, kBlockSide, [&](Index top) {
      Index rows = (height - top).min(kBlockSide);
      sumChunks(top, rows, [&](Range chunk) {
        // The vectors scale one span while the tiles multiply the next.
        forRange(b, chunk.begin, chunk.end + 1, 1, [&](Index current) {
          when(b, current < chunk.end, [&] { multiply(top, current); });
          when(b, chunk.begin < current, [&] { add(top, rows, current - 1); });
        });
      });
    });
  }

  /// Writes a panel as [group of columns][k / 4][column][k % 4].
  void spreadToBytes(Index start) {
    forRange(b, 0, padded, group, [&](Index k) {
      matmul.prefetchWords(start + k, group);
      for (int64_t column = 0; column < matmul.columns; column += kTileSide)
        for (int64_t slot = 0; slot < group; slot += 4)
          b.create<vector::StoreOp>(
              readIntegers(start, k + slot, slot, Index(b, column), kTileSide),
              bytes, Value((padded * column + (k + slot) * kTileSide) / 4));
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
      auto load = [&](Field field) {
        return readField(firstRow + row, current, field);
      };
      Bits offset(b, hasOffset() ? lanes.widen(load(Field::Offset))
                                 : makeZeros(b, lanes.width, b.getI32Type()));
      if (!hasOneZeroPoint())
        offset = offset * moveZeroPoint(evaluate(right.zeroPoint));
      if (isShifted)
        offset = offset + Bits(b, lanes.widen(load(Field::Shift))) *
                              b.create<vector::LoadOp>(
                                   VectorType::get(lanes.width, b.getI32Type()),
                                   columnSums,
                                   Value(current * matmul.columns + column))
                                  .getResult();
      dots[row] = offset + dots[row];
      scales.push_back(left.scale
                           ? Bits(b, load(Field::Scale)).as(b.getF32Type())
                           : makeFloat(b, 1));
      totals.push_back(spans.is(1)
                           ? makeZeros(b, lanes.width, matmul.sum)
                           : b.create<vector::LoadOp>(
                                 VectorType::get(lanes.width, matmul.sum), sums,
                                 place(row)));
      if (!matmul.sum.isF32())
        totals.back() = Bits(b, totals.back()) + dots[row];
    }
    if (matmul.sum.isF32())
      totals = applyTile(b, RescaleAttr::get(b.getContext(), lanes.width),
                         {{dots, rows},
                          {scales},
                          {{right.scale ? evaluate(right.scale)
                                        : lanes.widen(makeFloat(b, 1))}}},
                         {totals, rows});
    for (int64_t row = 0; row < rows; ++row)
      b.create<vector::StoreOp>(totals[row], sums, place(row));
  }

  Value hasExtremeScale(const Point &row) {
    if (!mayHaveExtremeScale(matmul.matmul.a))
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
    Value inPanel = matmul.hasExtremeScale(origin, panel);
    when(b, either(b, inPanel, metExtremeRow()), [&] {
      packPanel(origin, panel);
      forRange(b, rows.begin, rows.end, 1, [&](Index row) {
        Point start = matmul.at(origin, matmul.matmul.m, row);
        when(b, either(b, inPanel, hasExtremeScale(start)), [&] {
          forRange(b, 0, matmul.columns, lanes.width, [&](Index column) {
            b.create<vector::StoreOp>(multiplyAsWritten(start, panel, column),
                                      sums, Value(column));
          });
          finish(origin, {row, row + 1}, panel);
        });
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
      known[weight.getElement()] = readElements(
          lanes, matmul.countRowsBefore(start, panel), k[0], column);
      Value product = b.create<arith::MulFOp>(
          matmul.evaluate(lanes, matmul.matmul.a.value, point),
          lanes.widen(matmul.scope.evaluate(lanes, weight.value, {}, known)));
      return Values{b.create<arith::AddFOp>(before[0], product)};
    };
    return forTerms(b, TermLoop{Index(b, 0), matmul.k, Index(b, 1)}, addition,
                    kContractionChunk, makeZeros(b, lanes.width, matmul.sum),
                    addProduct)[0];
  }

  LaneBuilder lanes;
  DotAttr dot;
  int64_t vectors;
  int64_t tileRows;
  /// Null unless the matmul has that unit.
  AmxAttr amx;
  Value usesAmx;
  Finisher finisher;
  std::optional<SmallWeights> smallWeights;
  Value columnSums;
  Value sums;
  /// Of one tile, over the chunks so far. Null if one chunk has all the spans.
  Value chunkTotals;
  /// For AMX: the integer sums of two spans, and a narrow panel as bytes.
  Value spanSums;
  Value bytes;
};

} // namespace

void emitDotKernel(MatmulScope &matmul, const Target &target) {
  DotKernel(matmul, target).emit();
}

} // namespace tercet::cpu
