#include "backends/cpu/codegen/EncodedWeight.h"

#include "backends/cpu/codegen/Descriptors.h"
#include "backends/cpu/codegen/WeightLayout.h"
#include "compiler/codegen/Bits.h"
#include "compiler/codegen/KernelInterface.h"
#include "compiler/codegen/LongSums.h"
#include "compiler/codegen/Tiles.h"
#include "compiler/codegen/TinyFloats.h"
#include "compiler/ir/Program.h"
#include "compiler/ir/Quantization.h"

#include <cmath>

using namespace mlir;

namespace tercet::cpu {
namespace {

/// Rows of a panel that are in registers at once. With the sums, the scales and
/// the decoder's constants, they take half of them.
constexpr int64_t kSlabRows = 4;

/// Consecutive rows of a panel, from `first`, each still to be multiplied by
/// `scale` unless that is null.
struct Slab {
  Index first;
  Values rows;
  Value scale;
};

/// The conversion that is all there is to the factor but its scale, if the
/// elements are tiny floats that fit f16.
Operation *findTinyExtension(const Factor &factor) {
  auto extension = splitScale(factor).unscaled.getDefiningOp<arith::ExtFOp>();
  Type element = factor.getElement().getType();
  return extension && extension.getIn() == factor.getElement() &&
                 getExponentOverHalf(element)
             ? extension
             : nullptr;
}

/// The elements are unsigned, with the middle of their range as zero point.
bool isOffsetBinary(const Factor &factor) {
  std::optional<QuantizedIntegers> integers = matchQuantizedIntegers(factor);
  APFloat zeroPoint(0.0F);
  Type element = factor.getElement().getType();
  return integers && !integers->isSigned && integers->zeroPoint &&
         !element.isInteger(1) &&
         matchPattern(integers->zeroPoint, m_ConstantFloat(&zeroPoint)) &&
         zeroPoint.isExactlyValue(1 << (element.getIntOrFloatBitWidth() - 1));
}

/// Reads one panel.
class Decoder {
public:
  using Body = function_ref<Values(const Slab &, ValueRange carried)>;

  /// Given `staging`, the slabs of whole spans leave out their scale, and the
  /// exponent of tiny floats over f16.
  Decoder(MatmulScope &matmul, const Point &origin, Index panel, Value staging)
      : matmul(matmul), b(matmul.b), factor(matmul.matmul.b), origin(origin),
        panel(panel), lanes(b, matmul.columns), staging(staging),
        wanted(staging && canScaleLate(factor) ? splitScale(factor)
                                               : Scaled{factor.value, {}}),
        extension(staging ? findTinyExtension(factor) : nullptr),
        element(factor.getElement().getType()), bits(getStorageBits(element)),
        group(getWordBits(element) / bits), span(matmul.matmul.getSpan(factor)),
        start(matmul.countRowsBefore(origin, panel)) {}

  /// How many rows lie in whole spans.
  static Index countWhole(MatmulScope &matmul) {
    int64_t span = matmul.matmul.getSpan(matmul.matmul.b);
    return span < Matmul::kStep ? Index(matmul.b, 0)
                                : matmul.k - matmul.k % span;
  }

  /// From `whole` on, rows come one at a time.
  Values forSlabs(Range depth, Index whole, ValueRange carried, Body body) {
    Values values = carried;
    if (!countWhole(matmul).is(0))
      values = forRange(b, depth.begin, depth.end.min(whole), span, values,
                        [&](Index first, ValueRange before) {
                          return emitSpan(first, before, body);
                        });
    if (whole.getConstant() == matmul.k.getConstant())
      return values;
    return forRange(b, depth.begin.max(whole), depth.end, 1, values,
                    [&](Index row, ValueRange before) {
                      return body({row, {decodeRow(row)}, {}}, before);
                    });
  }

private:
  Values emitSpan(Index first, ValueRange carried, Body body) {
    readParameters(first);
    Value scale;
    if (wanted.scale)
      scale =
          lanes.widen(matmul.scope.evaluate(lanes, wanted.scale, {}, known));
    matmul.prefetchWords(start + first, span);
    // f16 converts faster from memory than from half of a register.
    TensorView halves = TensorView::getDense(
        b, staging, b.getF16Type(), {Index(b, span), Index(b, lanes.width)});
    auto place = [&](Index row) {
      return lanes.getAddress(halves, {row, lanes.count(Index(b, 0))});
    };
    if (extension)
      for (int64_t row = 0; row < span; ++row)
        lanes.store(
            halves, place(Index(b, row)),
            alignWithHalf(b, extension,
                          getElements(loadWords(first + (row - row % group)) >>
                                      (row % group * bits))));
    return forRange(
        b, 0, span, Matmul::kStep, carried, [&](Index step, ValueRange before) {
          Values values = before;
          for (int64_t top = 0; top < Matmul::kStep; top += kSlabRows) {
            Slab slab{first + step + top, {}, scale};
            for (int64_t row = top; row < top + kSlabRows; ++row)
              slab.rows.push_back(
                  extension
                      ? lanes
                            .apply(extension,
                                   lanes.load(halves, place(step + row)))[0]
                            .value
                      : decodeSlot(
                            loadWords(first + step + (row - row % group)),
                            row % group));
            values = body(slab, values);
          }
          return values;
        });
  }

  void readParameters(Index row) {
    known = matmul.readParameters(matmul.at(origin, matmul.matmul.k, row),
                                  panel, Index(b, 0), lanes.width);
  }

  Bits loadWords(Index row) {
    return {b, matmul.loadWords(start + row, Index(b, 0), lanes.width)};
  }

  /// Those in the low bits.
  Value getElements(Bits words) {
    Type stored = getStorageType(element);
    return fromStorage(
        b, words.resize(stored.getIntOrFloatBitWidth()).as(stored), element);
  }

  Value evaluate(Value value, Value given, Value vector) {
    KernelScope::Arguments values = known;
    values[given] = vector;
    return lanes.widen(matmul.scope.evaluate(lanes, value, {}, values));
  }

  Value decodeSlot(Bits words, int64_t slot) {
    if (isOffsetBinary(factor)) {
      // Inverting the top bits of a whole word subtracts all its zero points.
      Bits centred = words ^ (bits == 4 ? 0x88888888 : 0x80808080);
      return evaluate(wanted.unscaled, splitScale(factor).unscaled,
                      b.create<arith::SIToFPOp>(
                          VectorType::get(lanes.width, b.getF32Type()),
                          (centred << (32 - bits - slot * bits))
                              .shiftRightSigned(32 - bits)));
    }
    return evaluate(wanted.unscaled, factor.getElement(),
                    getElements(words >> (slot * bits)));
  }

  Value decodeRow(Index row) {
    readParameters(row);
    Index slot = row % group;
    Bits words = loadWords(row - slot);
    Value shift = b.create<arith::IndexCastOp>(
        b.getIntegerType(words.getWidth()), Value(slot * bits));
    return evaluate(factor.value, factor.getElement(),
                    getElements(words >> lanes.widen(shift)));
  }

  MatmulScope &matmul;
  Builder &b;
  const Factor &factor;
  const Point &origin;
  Index panel;
  LaneBuilder lanes;
  Value staging;
  Scaled wanted;
  Operation *extension;
  Type element;
  int64_t bits;
  int64_t group;
  int64_t span;
  Index start;
  KernelScope::Arguments known;
};

Value splat(const LaneBuilder &lanes, float value) {
  return lanes.widen(
      Lanes(lanes.b.create<arith::ConstantOp>(lanes.b.getF32FloatAttr(value))));
}

Values forVectors(const LaneBuilder &lanes, const TensorView &a, Index end,
                  ValueRange carried,
                  function_ref<Values(Lanes, Value, ValueRange)> body) {
  Builder &b = lanes.b;
  return forRange(
      b, 0, a.sizes[0], 1, carried, [&](Index row, ValueRange above) {
        return forRange(
            b, 0, end, lanes.width, above, [&](Index first, ValueRange before) {
              Lanes place = lanes.getAddress(a, {row, lanes.count(first)});
              return body(place, lanes.load(a, place).value, before);
            });
      });
}

/// Whether a sum of products with `a` could overflow or underflow before it is
/// scaled.
Value hasExtremeElement(MatmulScope &matmul, const TensorView &a) {
  constexpr float kLimit = 0x1p90F;
  Builder &b = matmul.b;
  LaneBuilder lanes(b, Matmul::kStep);
  Values largest = forVectors(
      lanes, a, Decoder::countWhole(matmul), Value(Bits(b, splat(lanes, 0))),
      [&](Lanes, Value vector, ValueRange before) {
        Bits size = Bits(b, vector) & INT32_MAX;
        Value isTiny = (size - 1).isBelow(Bits(b, splat(lanes, 1 / kLimit)));
        return Values{
            size.getConstant(INT32_MAX).onlyIf(isTiny, size).max(before[0])};
      });
  return lanes.any(Bits(b, splat(lanes, kLimit)).isBelow(largest[0]));
}

/// Multiplies the first `whole` columns by the weight's exponent over f16.
void prepareA(MatmulScope &matmul, const TensorView &a, Index whole) {
  if (!findTinyExtension(matmul.matmul.b))
    return;
  LaneBuilder lanes(matmul.b, Matmul::kStep);
  int exponent =
      getExponentOverHalf(matmul.matmul.b.getElement().getType()).value_or(0);
  forVectors(lanes, a, whole, {}, [&](Lanes place, Value vector, ValueRange) {
    lanes.store(a, place,
                matmul.b.createOrFold<arith::MulFOp>(
                    vector, splat(lanes, std::ldexp(1.0F, exponent))));
    return Values();
  });
}

void multiplyByPanel(MatmulScope &matmul, Decoder decoder, Index whole,
                     const TensorView &a, const TensorView &c,
                     const TensorView &partial) {
  Builder &b = matmul.b;
  LaneBuilder lanes(b, matmul.columns);
  LaneBuilder scalar(b, 1);
  auto load = [&](const TensorView &sums, Index row) {
    return lanes
        .load(sums, lanes.getAddress(sums, {row, lanes.count(Index(b, 0))}))
        .value;
  };
  auto store = [&](const TensorView &sums, Index row, Value vector) {
    lanes.store(sums, lanes.getAddress(sums, {row, lanes.count(Index(b, 0))}),
                vector);
  };
  auto accumulate = [&](Index row, const Slab &slab, Value sums) {
    auto depth = static_cast<int64_t>(slab.rows.size());
    Values factors;
    for (int64_t i = 0; i < depth; ++i)
      factors.push_back(
          scalar.load(a, scalar.getAddress(a, {row, slab.first + i})).value);
    return applyTile(b, ScaledFmaAttr::get(b.getContext(), matmul.lanes, depth),
                     {{factors, 1},
                      {slab.rows, depth},
                      {{slab.scale ? slab.scale : splat(lanes, 1)}}},
                     {{sums}, 1})[0];
  };

  Index rows = a.sizes[0];
  auto forChunks = [&](function_ref<void(Range)> body) {
    // A slab's products are one addition, so this is half as many of those.
    Index chunk = chooseChunk(b, matmul.k) * (kSlabRows / 2);
    forRange(b, 0, matmul.k, chunk, [&](Index begin) {
      body({begin, (begin + chunk).min(matmul.k)});
    });
  };
  // `partial` keeps what the total rounds away, for the next chunk to start at.
  auto addToC = [&](Index row, Value sums) {
    CompensatedSum next = CompensatedSum{load(c, row), sums}.carry(b);
    store(c, row, next.total);
    store(partial, row, next.rest);
  };
  forRange(b, 0, rows, 1, [&](Index row) {
    store(c, row, splat(lanes, 0));
    store(partial, row, splat(lanes, 0));
  });
  // One row has too little work to hide the way of its sums through memory.
  when(b, rows.equals(1), [&] {
    forChunks([&](Range depth) {
      Values sums = decoder.forSlabs(
          depth, whole, load(partial, Index(b, 0)),
          [&](const Slab &slab, ValueRange before) {
            return Values{accumulate(Index(b, 0), slab, before[0])};
          });
      addToC(Index(b, 0), sums[0]);
    });
  });
  when(b, Index(b, 1) < rows, [&] {
    forChunks([&](Range depth) {
      decoder.forSlabs(depth, whole, {}, [&](const Slab &slab, ValueRange) {
        forRange(b, 0, rows, 1, [&](Index row) {
          store(partial, row, accumulate(row, slab, load(partial, row)));
        });
        return Values();
      });
      forRange(b, 0, rows, 1,
               [&](Index row) { addToC(row, load(partial, row)); });
    });
  });
}

} // namespace

void decodePanel(MatmulScope &matmul, const Point &origin, Index panel,
                 Range depth, const TensorView &to) {
  Builder &b = matmul.b;
  LaneBuilder lanes(b, matmul.columns);
  Decoder(matmul, origin, panel, /*staging=*/{})
      .forSlabs(depth, Decoder::countWhole(matmul), {},
                [&](const Slab &slab, ValueRange) {
                  Index row = slab.first - depth.begin;
                  for (Value decoded : slab.rows)
                    lanes.store(
                        to,
                        lanes.getAddress(to, {std::exchange(row, row + 1),
                                              lanes.count(Index(b, 0))}),
                        decoded);
                  return Values();
                });
}

Value allocateStaging(MatmulScope &matmul) {
  return matmul.task.allocateScratch(
      matmul.b.getF16Type(),
      Index(matmul.b, Matmul::kMaxSpan * matmul.columns));
}

void multiplyByPanels(MatmulScope &matmul, const Point &origin, Range panels,
                      const TensorView &a, const TensorView &c,
                      const TensorView &partial, Value staging) {
  Builder &b = matmul.b;
  const Factor &factor = matmul.matmul.b;
  bool mayBeExtreme = canScaleLate(factor) && mayHaveExtremeScale(factor);
  auto multiplyRows = [&](const TensorView &rows, TensorView sums,
                          Index whole) {
    Index first = sums.offset;
    // Panels with an extreme scale go first, while A is as it was given.
    forRange(b, mayBeExtreme ? 0 : 1, 2, 1, [&](Index pass) {
      Value takesExtreme = pass.equals(0);
      Index scaledLate = Index(b, 0).onlyIf(takesExtreme, whole);
      prepareA(matmul, rows, scaledLate);
      forRange(b, panels.begin, panels.end, 1, [&](Index panel) {
        Value isExtreme = mayBeExtreme ? matmul.hasExtremeScale(origin, panel)
                                       : flag(b, false);
        sums.offset = first + (panel - panels.begin) * matmul.columns;
        when(b, Bits(b, isExtreme).equals(takesExtreme), [&] {
          multiplyByPanel(matmul, {matmul, origin, panel, staging}, scaledLate,
                          rows, sums, partial);
        });
      });
    });
  };
  // Beside an extreme row, each goes alone, so that it changes no other's bits.
  Value isAnyExtreme = hasExtremeElement(matmul, a);
  Index step = Index(b, 1).onlyIf(isAnyExtreme, a.sizes[0].max(1));
  forRange(b, 0, a.sizes[0], step, [&](Index top) {
    TensorView rows = a, sums = c;
    rows.sizes[0] = a.sizes[0].is(1) ? a.sizes[0] : step;
    rows.offset = a.offset + top * a.strides[0];
    sums.offset = c.offset + top * c.strides[0];
    Value isExtreme = branch(
        b, isAnyExtreme, b.getI1Type(),
        [&] { return Values{hasExtremeElement(matmul, rows)}; },
        [&] { return Values{isAnyExtreme}; })[0];
    multiplyRows(rows, sums,
                 Index(b, 0).onlyIf(isExtreme, Decoder::countWhole(matmul)));
  });
}

} // namespace tercet::cpu
