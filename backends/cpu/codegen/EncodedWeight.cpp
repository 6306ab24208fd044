#include "backends/cpu/codegen/EncodedWeight.h"

#include "backends/cpu/codegen/Descriptors.h"
#include "backends/cpu/codegen/WeightLayout.h"
#include "compiler/codegen/Bits.h"
#include "compiler/codegen/KernelInterface.h"
#include "compiler/codegen/Tiles.h"
#include "compiler/ir/Program.h"
#include "compiler/ir/Quantization.h"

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

class Decoder {
public:
  using Body = function_ref<Values(const Slab &, ValueRange carried)>;

  Decoder(MatmulScope &matmul, const Point &origin, Index panel, Scaled wanted)
      : matmul(matmul), b(matmul.b), factor(matmul.matmul.b), origin(origin),
        panel(panel), wanted(wanted), lanes(b, matmul.columns),
        element(factor.getElement().getType()), bits(getStorageBits(element)),
        group(getWordBits(element) / bits), span(matmul.matmul.getSpan(factor)),
        start(matmul.countRowsBefore(origin, panel)) {}

  Values forSlabs(Range depth, ValueRange carried, Body body) {
    // What does not fill a span goes one row at a time.
    Index whole =
        span < Matmul::kStep ? Index(b, 0) : matmul.k - matmul.k % span;
    Values values = carried;
    if (!whole.is(0))
      values = forRange(b, depth.begin, depth.end.min(whole), span, values,
                        [&](Index first, ValueRange before) {
                          return emitSpan(first, before, body);
                        });
    if (whole.getConstant() == matmul.k.getConstant())
      return values;
    return forRange(
        b, depth.begin.max(whole), depth.end, 1, values,
        [&](Index row, ValueRange before) {
          readParameters(row);
          Index slot = row % group;
          Bits words(b, loadWords(row - slot));
          Value shift = lanes.widen(Lanes(b.create<arith::IndexCastOp>(
              b.getIntegerType(words.getWidth()), Value(slot * bits))));
          return body({row, {decode(words >> shift)}, scale}, before);
        });
  }

private:
  Values emitSpan(Index first, ValueRange carried, Body body) {
    readParameters(first);
    matmul.prefetchWords(start + first, span);
    return forRange(
        b, 0, span, Matmul::kStep, carried, [&](Index step, ValueRange before) {
          Values values = before;
          for (int64_t top = 0; top < Matmul::kStep; top += kSlabRows) {
            Slab slab{first + step + top, {}, scale};
            for (int64_t row = top; row < top + kSlabRows; ++row) {
              Bits words(b, loadWords(first + step + (row - row % group)));
              slab.rows.push_back(decode(words >> (row % group * bits)));
            }
            values = body(slab, values);
          }
          return values;
        });
  }

  void readParameters(Index row) {
    known = matmul.readParameters(matmul.at(origin, matmul.matmul.k, row),
                                  panel, Index(b, 0), lanes.width);
    if (wanted.scale)
      scale =
          lanes.widen(matmul.scope.evaluate(lanes, wanted.scale, {}, known));
  }

  Value loadWords(Index row) {
    return matmul.loadWords(start + row, Index(b, 0), lanes.width);
  }

  /// Of the element in the low bits.
  Value decode(Bits words) {
    Type stored = getStorageType(element);
    KernelScope::Arguments values = known;
    values[factor.getElement()] = fromStorage(
        b, words.resize(stored.getIntOrFloatBitWidth()).as(stored), element);
    return lanes.widen(
        matmul.scope.evaluate(lanes, wanted.unscaled, {}, values));
  }

  MatmulScope &matmul;
  Builder &b;
  const Factor &factor;
  const Point &origin;
  Index panel;
  Scaled wanted;
  LaneBuilder lanes;
  Type element;
  int64_t bits;
  int64_t group;
  int64_t span;
  Index start;
  KernelScope::Arguments known;
  Value scale;
};

} // namespace

void decodePanel(MatmulScope &matmul, const Point &origin, Index panel,
                 Range depth, const TensorView &to) {
  Builder &b = matmul.b;
  LaneBuilder lanes(b, matmul.columns);
  Decoder(matmul, origin, panel, {matmul.matmul.b.value, {}})
      .forSlabs(depth, {}, [&](const Slab &slab, ValueRange) {
        Index row = slab.first - depth.begin;
        for (Value decoded : slab.rows)
          lanes.store(to,
                      lanes.getAddress(to, {std::exchange(row, row + 1),
                                            lanes.count(Index(b, 0))}),
                      decoded);
        return Values();
      });
}

void multiplyByPanel(MatmulScope &matmul, const Point &origin, Index panel,
                     const TensorView &a, const TensorView &c) {
  Builder &b = matmul.b;
  LaneBuilder lanes(b, matmul.columns);
  LaneBuilder scalar(b, 1);
  auto splat = [&](float value) {
    return lanes.widen(
        Lanes(b.create<arith::ConstantOp>(b.getF32FloatAttr(value))));
  };
  auto placeInC = [&](Index row) {
    return lanes.getAddress(c, {row, lanes.count(Index(b, 0))});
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
                      {{slab.scale ? slab.scale : splat(1)}}},
                     {{sums}, 1})[0];
  };

  Decoder decoder(matmul, origin, panel, splitScale(matmul.matmul.b));
  Range depth{Index(b, 0), matmul.k};
  Index rows = a.sizes[0];
  // One row has too little work to hide the way of its sums through memory.
  when(b, rows.equals(1), [&] {
    Values sums = decoder.forSlabs(
        depth, splat(0), [&](const Slab &slab, ValueRange before) {
          return Values{accumulate(Index(b, 0), slab, before[0])};
        });
    lanes.store(c, placeInC(Index(b, 0)), sums[0]);
  });
  when(b, Index(b, 1) < rows, [&] {
    forRange(b, 0, rows, 1,
             [&](Index row) { lanes.store(c, placeInC(row), splat(0)); });
    decoder.forSlabs(depth, {}, [&](const Slab &slab, ValueRange) {
      forRange(b, 0, rows, 1, [&](Index row) {
        lanes.store(c, placeInC(row),
                    accumulate(row, slab, lanes.load(c, placeInC(row)).value));
      });
      return Values();
    });
  });
}

} // namespace tercet::cpu
