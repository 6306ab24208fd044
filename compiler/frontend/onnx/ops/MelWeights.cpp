// MelWeightMatrix.

#include "compiler/frontend/builder/Loops.h"
#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

LogicalResult lowerMelWeightMatrix(Builder &builder, Node &node) {
  FailureOr<Expr> bands = builder.readInteger(node[0], "num_mel_bins"),
                  length = builder.readInteger(node[1], "dft_length"),
                  rate = builder.readInteger(node[2], "sample_rate");
  FailureOr<Scalar> lower = builder.readScalar(node[3], "lower_edge_hertz"),
                    upper = builder.readScalar(node[4], "upper_edge_hertz");
  FailureOr<Type> type =
      getElementType(builder.ir.getLoc(), node.getInt("output_datatype", 1),
                     "output_datatype");
  if (failed(bands) || failed(length) || failed(rate) || failed(lower) ||
      failed(upper) || failed(type) ||
      failed(builder.sizes.require(
          both(lessEqual(0, *bands), both(less(0, *length), less(0, *rate))),
          "num_mel_bins, dft_length and sample_rate are {}, {} and {}; "
          "expected positive numbers",
          {*bands, *length, *rate})))
    return failure();

  // The bin at which each triangle starts, peaks and ends. The mel scale's own
  // factor cancels.
  constexpr double kCorner = 700;
  Type f64 = builder.ir.getF64Type();
  Expr bins = floorDiv(*length, 2) + 1;
  Tensor corners =
      generate(builder, *bands + 2, builder.ir.getI64Type(), {}, [&](Body &in) {
        auto toMel = [&](const Scalar &hertz) {
          return (in.capture(hertz).to(f64) / kCorner).apply<math::Log1pOp>();
        };
        Scalar share = in.index(0).to(f64) / in.size(*bands + 2).to(f64);
        Scalar mel = toMel(*lower) + (toMel(*upper) - toMel(*lower)) * share;
        Scalar hertz = in.index(0).equals(0).select(
            in.capture(*lower).to(f64), mel.apply<math::ExpM1Op>() * kCorner);
        Scalar bin =
            hertz * in.size(*length + 1).to(f64) / in.size(*rate).to(f64);
        return in.checkIndex(bin.apply<math::FloorOp>(), bins, /*wraps=*/false);
      });
  return node.yield(generate(builder, {bins, *bands}, *type, {}, [&](Body &in) {
    auto getCorner = [&](int offset) {
      return in.read(corners, in.index(1) + offset).to(f64);
    };
    Scalar bin = in.index(0).to(f64), start = getCorner(0), peak = getCorner(1),
           end = getCorner(2);
    Scalar slope =
        (bin < peak)
            .select((bin - start) / (peak - start), (end - bin) / (end - peak));
    return bin.equals(peak).select(
        bin.like(1), ((bin > start) & (bin < end)).select(slope, 0));
  }));
}

} // namespace

void addMelWeights(LoweringTable &table) {
  table["MelWeightMatrix"] = lowerMelWeightMatrix;
}

} // namespace tercet::frontend
