#include "backends/cpu/codegen/Pairs.h"

#include "backends/cpu/codegen/Floats.h"
#include "compiler/codegen/LongSums.h"
#include "compiler/codegen/Tiles.h"
#include "compiler/ir/ValueSet.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tercet::cpu {
namespace {

constexpr int kBf16Bits = 8, kFractionBits = 23, kLeastExponent = -126;
constexpr uint32_t kUpperHalf = 0xFFFF0000, kInfinity = 0x7F800000;
/// A quantum that no other can make up for.
constexpr int32_t kUnfit = -1000;

bool fitsBf16(const Factor &factor) {
  return ValueSets()
      .get({factor.value})
      .fits(BFloat16Type::get(factor.value.getContext()));
}

int getPrecision(const Factor &factor) {
  return ValueSets().get({factor.value}).precision;
}

/// Follows the least magnitude other than 0, as its encoding less 1.
Value watch(Builder &b, Value least, Bits floats) {
  return ((floats & INT32_MAX) - 1).min(least);
}

Value startWatching(Builder &b) {
  return Bits(b, makeZeros(b, kTileSide, b.getI32Type()))
      .getConstant(INT32_MAX - 1);
}

/// The exponent of a power of two that divides all the floats that were
/// watched, given that each is `terms` bf16. It is `kUnfit` if one of those is
/// subnormal.
Bits findQuantum(Builder &b, Value least, int64_t terms) {
  Bits encoding(
      b, b.create<vector::ReductionOp>(vector::CombiningKind::MINUI, least));
  Bits field = (encoding + 1) >> kFractionBits;
  int64_t below = terms * kBf16Bits - 1;
  return field.getConstant(kUnfit).onlyIf(
      field.isBelow(terms == 1 ? 1 : below + 1),
      Value(field + (kLeastExponent - 1 - below)));
}

} // namespace

std::optional<int64_t> Pairs::countTerms(const Matmul &matmul, bool mayRound) {
  if (!matmul.a.value.getType().isF32())
    return std::nullopt;
  if (mayRound)
    return 1;
  if (!fitsBf16(matmul.a) || getPrecision(matmul.b) > 2 * kBf16Bits)
    return std::nullopt;
  return llvm::divideCeilSigned(getPrecision(matmul.b), kBf16Bits);
}

Value Pairs::areWorthwhile(MatmulScope &operands) {
  Builder &b = operands.b;
  if (operands.matmul.unit == Matmul::Unit::Vectors)
    return flag(b, false);
  int64_t least = std::max(kLeastTileRows.get(b.getContext()),
                           operands.matmul.invariantRows + 1);
  // AMX adds a whole sum in its tiles, as tensor cores do.
  return both(b, Index(b, least) <= operands.meanRows,
              (operands.k - 1).isBelow(kTensorCoreChunk.get(b.getContext())));
}

Pairs::Pairs(MatmulScope &operands, const Target &target, Index rows,
             Index depthOfA, Index columns, Index depthOfB)
    : b(operands.b), unit(operands.matmul.unit),
      isEmulated(target.isEmulated && !target.isTrapped),
      terms(countTerms(operands.matmul, operands.matmul.roundsToBf16)
                .value_or(1)),
      roundsA(!fitsBf16(operands.matmul.a)),
      roundsB(getPrecision(operands.matmul.b) > terms * kBf16Bits),
      // The extra line keeps rows from falling into the same cache sets.
      rowWords(depthOfA.roundUp(kBlockSide) / 2 + kTileSide),
      groupWords(depthOfB.roundUp(kBlockSide) / 2 * kTileSide),
      termWords(columns.roundUp(kBlockSide) / kTileSide * groupWords) {
  Task &task = operands.task;
  Type word = b.getI32Type();
  packedA = task.allocateScratch(word, rows.roundUp(kBlockSide) * rowWords);
  packedB = task.allocateScratch(word, termWords * terms);
  rowQuanta = task.allocateScratch(word, rows);
  columnQuanta = task.allocateScratch(word, columns.ceilDiv(kBlockSide));
}

WordMatrix Pairs::getGroup(int64_t term, Index column, Index k) const {
  return WordMatrix{packedB, termWords * term + column / kTileSide * groupWords,
                    Index(b, kTileSide)}
      .from(k / 2, 0);
}

/// Rounding is to nearest, but never to infinity.
Bits Pairs::toUpperHalf(Value floats, bool rounds) {
  Bits bits(b, floats);
  if (rounds) {
    constexpr uint32_t kHalf = 0x8000, kQuiet = 0x400000;
    Bits size = bits & INT32_MAX;
    Bits large = bits.onlyIf(size.isBelow(kInfinity + 1), Value(bits | kQuiet));
    bits = (bits + (kHalf - 1) + Value(bits >> 16 & 1))
               .onlyIf(size.isBelow(kInfinity - kHalf), Value(large));
  }
  return bits & kUpperHalf;
}

void Pairs::packRow(Index row, const TensorView &from) {
  Index depth = from.sizes[0], start = row * rowWords;
  auto type = VectorType::get(kTileSide / 2, b.getI32Type());
  b.create<vector::StoreOp>(
      makeZeros(b, kTileSide, b.getI32Type()), packedA,
      Value(start + depth.max(1).roundUp(kBlockSide) / 2 - kTileSide));
  auto step = [&](const LaneBuilder &lanes, Lanes k, ValueRange least) {
    Bits floats =
        toUpperHalf(lanes.load(from, lanes.getAddress(from, k)).value, roundsA);
    b.create<vector::StoreOp>(
        b.create<vector::BitCastOp>(type, (floats >> 16).resize(16)), packedA,
        Value(start + Index(b, k.value) / 2));
    // An infinity would make NaN of a second term of 0, so it counts as unfit.
    if (terms > 1)
      floats = floats.onlyIf((floats & INT32_MAX).isBelow(kInfinity), 1);
    return Values{watch(b, least[0], floats)};
  };
  VectorLoop loop{Index(b, 0), depth, depth, kTileSide, 1};
  Value least =
      loop.emitRest(b, loop.emitWidePart(b, startWatching(b), step), step)[0];
  b.create<memref::StoreOp>(findQuantum(b, least, 1), rowQuanta, Value(row));
}

void Pairs::packColumns(Index columns, Index depth, Value continues,
                        ReadPair read) {
  Index lastGroup = columns.max(1).roundUp(kTileSide) - kTileSide;
  Value zeros = makeZeros(b, kTileSide, b.getF32Type());
  auto store = [&](int64_t term, Index column, Index k, Bits even, Bits odd) {
    b.create<vector::StoreOp>(even >> 16 | Value(odd), packedB,
                              Value(getGroup(term, column, k).offset));
  };
  auto packPair = [&](Index column, Index k, std::array<Value, 2> rows,
                      Value least) {
    Bits even = toUpperHalf(rows[0], roundsB),
         odd = toUpperHalf(rows[1], roundsB);
    store(0, column, k, even, odd);
    auto getRest = [&](Value whole, Bits head) {
      Bits rest(b, b.create<arith::SubFOp>(whole, head.as(b.getF32Type())));
      return rest.onlyIf((head & INT32_MAX).isBelow(kInfinity), 0) & kUpperHalf;
    };
    if (terms > 1)
      store(1, column, k, getRest(rows[0], even), getRest(rows[1], odd));
    return watch(b, watch(b, least, Bits(b, rows[0])), Bits(b, rows[1]));
  };
  forRange(b, 0, columns, kBlockSide, [&](Index first) {
    auto packGroup = [&](Index column, ValueRange least) {
      Index source = column.min(lastGroup), whole = depth - depth % 2;
      Values after =
          forRange(b, 0, whole, 2, least, [&](Index k, ValueRange before) {
            return Values{packPair(column, k, read(k, source), before[0])};
          });
      return forRange(b, whole, depth.roundUp(kBlockSide), 2, after,
                      [&](Index k, ValueRange before) {
                        Value odd = branch(
                            b, k < depth, zeros.getType(),
                            [&] { return Values{read(k, source)[0]}; },
                            [&] { return Values{zeros}; })[0];
                        return Values{
                            packPair(column, k, {odd, zeros}, before[0])};
                      });
    };
    Value least = forRange(b, first, first + kBlockSide, kTileSide,
                           startWatching(b), packGroup)[0];
    Value place = first / kBlockSide;
    Bits quantum = findQuantum(b, least, terms);
    b.create<memref::StoreOp>(
        branch(
            b, continues, b.getI32Type(),
            [&] {
              return Values{quantum.minSigned(
                  Value(b.create<memref::LoadOp>(columnQuanta, place)))};
            },
            [&] { return Values{quantum}; })[0],
        columnQuanta, place);
  });
}

void Pairs::clear(const WordMatrix &c, Index rows, Index columns) {
  forRange(b, 0, rows.roundUp(kBlockSide), 1, [&](Index row) {
    forRange(b, 0, columns, kBlockSide, [&](Index column) {
      b.create<vector::StoreOp>(makeZeros(b, kBlockSide, b.getF32Type()),
                                c.memref, Value(c.from(row, column).offset));
    });
  });
}

void Pairs::multiply(const WordMatrix &c, Index rows, Range columns,
                     Index firstOfA, Range depth, ReadPair read) {
  auto load = [&](Value quanta, Index place) {
    return Bits(b, b.create<memref::LoadOp>(quanta, Value(place)));
  };
  forRange(b, 0, rows, kBlockSide, [&](Index top) {
    Bits ofRows(
        b,
        forRange(b, top + 1, (top + kBlockSide).min(rows), 1,
                 Value(load(rowQuanta, top)), [&](Index row, ValueRange least) {
                   return Values{load(rowQuanta, row).minSigned(least[0])};
                 })[0]);
    forRange(b, columns.begin, columns.end, kBlockSide, [&](Index column) {
      Square square{
          WordMatrix{packedA, Index(b, 0), rowWords}.from(top, firstOfA / 2),
          c.from(top, column - columns.begin), column};
      Value mayUnderflow =
          (ofRows + Value(load(columnQuanta, column / kBlockSide)))
              .isBelowSigned(kLeastExponent);
      when(b, negate(b, mayUnderflow), [&] { multiplyOnUnit(square, depth); });
      when(b, mayUnderflow, [&] {
        multiplyInF32(square, depth, columns.end.roundUp(kTileSide) - kTileSide,
                      read);
      });
    });
  });
}

void Pairs::multiplyOnUnit(const Square &square, Range depth) {
  if (unit == Matmul::Unit::Amx) {
    auto descriptor = AmxAttr::get(b.getContext(), b.getF32Type(), kTileSide,
                                   isEmulated, /*signed_b=*/false);
    return forRange(b, 0, terms, 1, [&](Index term) {
      SmallVector<WordMatrix> groups;
      for (int64_t column = 0; column < kBlockSide; column += kTileSide)
        groups.push_back(getGroup(0, square.column + column, depth.begin)
                             .from(0, term * termWords));
      multiplyTiles(b, descriptor, square.a, groups,
                    depth.getSize().roundUp(kBlockSide) / 2, square.c,
                    /*accumulates=*/true);
    });
  }
  // With two vectors of B and a broadcast of A, they leave room in 32
  // registers.
  constexpr int64_t kRows = 8;
  forWords(square, depth, kRows, [&](Values column, Index k, Values sums) {
    Values row;
    for (int64_t group = 0; group < kBlockSide; group += kTileSide)
      row.push_back(b.create<vector::LoadOp>(
          VectorType::get(kTileSide, b.getI32Type()), packedB,
          Value(getGroup(0, square.column + group, k).offset)));
    return applyTile(b, PairDotAttr::get(b.getContext(), isEmulated),
                     {{column, kRows}, {row, 1}}, {sums, kRows});
  });
}

void Pairs::multiplyInF32(const Square &square, Range depth, Index lastGroup,
                          ReadPair read) {
  constexpr int64_t kRows = 4;
  forWords(square, depth, kRows, [&](Values column, Index k, Values sums) {
    std::array<Value, 2> left = read(k, square.column),
                         right = read(
                             k, (square.column + kTileSide).min(lastGroup));
    Value zeros = makeZeros(b, kTileSide, b.getF32Type());
    for (std::array<Value, 2> *pair : {&left, &right})
      (*pair)[1] =
          b.create<arith::SelectOp>(k + 1 < depth.end, (*pair)[1], zeros);
    for (size_t half : {0, 1}) {
      Values floats = llvm::map_to_vector(column, [&](Value word) {
        return (half == 0 ? Bits(b, word) << 16 : Bits(b, word) & kUpperHalf)
            .as(b.getF32Type());
      });
      sums = applyTile(
          b, FmaAttr::get(b.getContext(), kTileSide, b.getF32Type()),
          {{floats, kRows}, {{left[half], right[half]}, 1}}, {sums, kRows});
    }
    return sums;
  });
}

void Pairs::forWords(const Square &square, Range depth, int64_t rows,
                     function_ref<Values(Values, Index, Values)> step) {
  constexpr int64_t kGroups = kBlockSide / kTileSide;
  Value zeros = makeZeros(b, kTileSide, b.getF32Type());
  forRange(b, depth.begin, depth.end, kContractionChunk, [&](Index first) {
    forRange(b, 0, kBlockSide, rows, [&](Index top) {
      Values sums = forRange(
          b, first, (first + kContractionChunk).min(depth.end), 2,
          Values(rows * kGroups, zeros), [&](Index k, ValueRange before) {
            Values column;
            for (int64_t row = 0; row < rows; ++row)
              column.push_back(b.create<memref::LoadOp>(
                  packedA,
                  Value(
                      square.a.from(top + row, (k - depth.begin) / 2).offset)));
            return step(column, k, before);
          });
      for (int64_t i = 0; i < rows * kGroups; ++i) {
        Value place =
            square.c.from(top + i / kGroups, i % kGroups * kTileSide).offset;
        Value total =
            b.create<vector::LoadOp>(zeros.getType(), square.c.memref, place);
        b.create<vector::StoreOp>(b.create<arith::AddFOp>(total, sums[i]),
                                  square.c.memref, place);
      }
    });
  });
}

} // namespace tercet::cpu
