// TOSA's convolutions and pools. Upstream lowers them only if most of their
// sizes are static, and starts a maximum from the largest finite float.

#include "compiler/frontend/mlir/Lowerings.h"
#include "compiler/frontend/mlir/TosaBuilder.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"

using namespace mlir;

namespace tercet {
namespace {

using Exprs = SmallVector<AffineExpr>;

/// How a window slides over the spatial dimensions of an image, which lie
/// between its batch and its channels.
struct Window {
  SmallVector<Index> sizes;
  SmallVector<int64_t> strides;
  SmallVector<int64_t> dilations;
  /// Before and after each dimension in turn.
  SmallVector<int64_t> pads;

  Value pad(TosaBuilder &tosa, Value image, Value scalar) const {
    if (llvm::all_of(pads, [](int64_t each) { return each == 0; }))
      return image;
    Builder &b = tosa.b;
    SmallVector<OpFoldResult> low(sizes.size() + 2, b.getIndexAttr(0));
    SmallVector<OpFoldResult> high = low;
    for (size_t i = 0; i < sizes.size(); ++i) {
      low[i + 1] = b.getIndexAttr(pads[2 * i]);
      high[i + 1] = b.getIndexAttr(pads[2 * i + 1]);
    }
    return b.create<tensor::PadOp>(Type(), image, low, high, scalar);
  }

  /// The batch, and the number of places along each spatial dimension.
  SmallVector<Index> countPlaces(TosaBuilder &tosa, Value image) const {
    SmallVector<Index> places = tosa.getSizes(image);
    places.pop_back();
    for (size_t i = 0; i < sizes.size(); ++i) {
      Index padded = places[i + 1] + pads[2 * i] + pads[2 * i + 1];
      Index extent = (sizes[i] - 1) * dilations[i] + 1;
      tosa.require(extent <= padded,
                   "a window of {} does not fit a padded size of {}",
                   {extent, padded});
      places[i + 1] = (padded - extent).floorDiv(strides[i]) + 1;
    }
    return places;
  }

  /// The element of the padded image at `offsets` within the window at `place`.
  Exprs locate(ArrayRef<AffineExpr> place, ArrayRef<AffineExpr> offsets,
               AffineExpr channel) const {
    Exprs indices = {place[0]};
    for (size_t i = 0; i < sizes.size(); ++i)
      indices.push_back(place[i + 1] * strides[i] + offsets[i] * dilations[i]);
    indices.push_back(channel);
    return indices;
  }
};

/// Floats have no zero point but 0.
Value getZeroPoint(TosaBuilder &tosa, Value tensor) {
  Type type = getElementTypeOrSelf(tensor);
  return type.isInteger() ? tosa.getScalar(tensor) : tosa.getZero(type);
}

/// `element - zeroPoint`, in the type of the sums.
Value centre(TosaBuilder &tosa, Value element, Value zeroPoint, Type sum) {
  Value wide = tosa.convert(element, sum);
  return sum.isInteger()
             ? tosa.b.create<arith::SubIOp>(wide, tosa.convert(zeroPoint, sum))
             : wide;
}

Value add(Builder &b, Value x, Value y) {
  return x.getType().isInteger() ? Value(b.create<arith::AddIOp>(x, y))
                                 : b.create<arith::AddFOp>(x, y);
}

/// What all of TOSA's convolutions share.
class Convolution {
public:
  template <typename Op>
  Convolution(TosaBuilder &tosa, Op op)
      : imageZero(getZeroPoint(tosa, op.getInputZp())), tosa(tosa), b(tosa.b),
        weightZero(getZeroPoint(tosa, op.getWeightZp())), bias(op.getBias()),
        sum(op.getAccType()), result(getElementTypeOrSelf(op.getType())) {}

  /// `weight` is [filter][spatial dimensions][channel].
  Value filter(Value image, Value weight, const Window &window) {
    unsigned rank = window.sizes.size() + 2;
    SmallVector<Index> sizes = window.countPlaces(tosa, image);
    sizes.push_back(tosa.getSizes(weight).front());
    Exprs place = tosa.getLoops(0, rank);
    Exprs offsets = tosa.getLoops(rank, rank - 1);
    Exprs inWeight = {place.back()};
    inWeight.append(offsets);
    return contract(
        window.pad(tosa, image, imageZero), weight, sizes,
        {window.locate(place, offsets, offsets.back()), inWeight, place});
  }

  /// `weight` is [y][x][channel][multiple].
  Value filterEachChannel(Value image, Value weight, const Window &window) {
    SmallVector<Index> sizes = window.countPlaces(tosa, image);
    sizes.append({tosa.getSizes(image)[3], tosa.getSizes(weight)[3]});
    Exprs place = tosa.getLoops(0, 5), offsets = tosa.getLoops(5, 2);
    Value sums = contract(window.pad(tosa, image, imageZero), weight, sizes,
                          {window.locate(place, offsets, place[3]),
                           {offsets[0], offsets[1], place[3], place[4]},
                           place});
    return b.create<tensor::CollapseShapeOp>(
        sums, ArrayRef<ReassociationIndices>{{0}, {1}, {2}, {3, 4}});
  }

  /// Rounds the sums, and adds the bias.
  LogicalResult finish(Value sums) {
    SmallVector<Index> sizes = tosa.getSizes(sums);
    Exprs loops = tosa.getLoops(0, sizes.size());
    Value biases = spreadBias(sizes.back());
    return tosa.finish(
        tosa.makeGeneric({sums, biases}, tosa.makeEmpty(sizes, result),
                         {loops, {loops.back()}, loops}, [&](ValueRange in) {
                           return Values{add(b, tosa.convert(in[0], result),
                                             tosa.convert(in[1], result))};
                         })[0]);
  }

  /// What the image is padded with.
  const Value imageZero;

private:
  Value contract(Value image, Value weight, ArrayRef<Index> sizes,
                 ArrayRef<Exprs> indices) {
    auto step = [&](ValueRange in) {
      Value x = centre(tosa, in[0], imageZero, sum);
      Value w = centre(tosa, in[1], weightZero, sum);
      Value product = sum.isInteger() ? Value(b.create<arith::MulIOp>(x, w))
                                      : b.create<arith::MulFOp>(x, w);
      return Values{add(b, in[2], product)};
    };
    return tosa.makeGeneric(
        {image, weight}, tosa.fill(sizes, tosa.getZero(sum)), indices, step)[0];
  }

  /// There may be one bias for all filters.
  Value spreadBias(Index filters) {
    Index given = tosa.getSizes(bias).front();
    Value isEach = given.equals(filters);
    if (matchPattern(isEach, m_One()))
      return bias;
    tosa.require(either(b, isEach, given.equals(1)),
                 "there are {} biases for {} filters", {given, filters});
    return tosa.generate(filters, getElementTypeOrSelf(bias),
                         [&](ArrayRef<Index> at) {
                           return tosa.extract(bias, at[0].min(given - 1));
                         });
  }

  TosaBuilder &tosa;
  Builder &b;
  Value weightZero;
  Value bias;
  Type sum;
  Type result;
};

template <typename Op>
LogicalResult lowerConvolution(Op op, PatternRewriter &rewriter) {
  if (!TosaBuilder::suits(op))
    return failure();
  constexpr bool kIsDepthwise = std::is_same_v<Op, tosa::DepthwiseConv2DOp>;
  TosaBuilder tosa(op, rewriter);
  SmallVector<Index> weight = tosa.getSizes(op.getWeight());
  Window window{.sizes = llvm::to_vector(ArrayRef(weight).slice(
                    kIsDepthwise ? 0 : 1, op.getStride().size())),
                .strides = llvm::to_vector(op.getStride()),
                .dilations = llvm::to_vector(op.getDilation()),
                .pads = llvm::to_vector(op.getPad())};
  Convolution convolution(tosa, op);
  return convolution.finish(
      kIsDepthwise
          ? convolution.filterEachChannel(op.getInput(), op.getWeight(), window)
          : convolution.filter(op.getInput(), op.getWeight(), window));
}

/// Puts `stride - 1` zeros between the image's pixels, and convolves it with
/// the mirrored weight. For static sizes, upstream has a way that skips those.
LogicalResult lowerTransposedConvolution(tosa::TransposeConv2DOp op,
                                         PatternRewriter &rewriter) {
  auto isDynamic = [](Type type) {
    return !cast<ShapedType>(type).hasStaticShape();
  };
  if (!TosaBuilder::suits(op) ||
      (llvm::none_of(op->getOperandTypes(), isDynamic) &&
       !isDynamic(op.getType())))
    return failure();
  TosaBuilder tosa(op, rewriter);
  Builder &b = tosa.b;
  Convolution convolution(tosa, op);
  ArrayRef<int64_t> strides = op.getStride(), pads = op.getOutPad();
  SmallVector<Index> image = tosa.getSizes(op.getInput());
  SmallVector<Index> weight = tosa.getSizes(op.getWeight());
  SmallVector<Index> spread = image;
  for (size_t i = 0; i < 2; ++i)
    spread[i + 1] = (image[i + 1] - 1) * strides[i] + 1 +
                    (weight[i + 1] - 1) * 2 + pads[2 * i] + pads[2 * i + 1];

  Type element = getElementTypeOrSelf(op.getInput());
  Value sparse = tosa.generate(spread, element, [&](ArrayRef<Index> at) {
    SmallVector<Index> source(at);
    Value isPixel = flag(b, true);
    for (size_t i = 0; i < 2; ++i) {
      Index shifted = at[i + 1] - (weight[i + 1] - 1) - pads[2 * i];
      source[i + 1] = shifted.floorDiv(strides[i]);
      isPixel = both(b, isPixel,
                     both(b, source[i + 1].isBelow(image[i + 1]),
                          shifted.equals(source[i + 1] * strides[i])));
    }
    return branch(
        b, isPixel, element,
        [&] { return Values{tosa.extract(op.getInput(), source)}; },
        [&] { return Values{convolution.imageZero}; })[0];
  });
  Value mirrored = tosa.generate(
      weight, getElementTypeOrSelf(op.getWeight()), [&](ArrayRef<Index> at) {
        return tosa.extract(op.getWeight(), {at[0], weight[1] - 1 - at[1],
                                             weight[2] - 1 - at[2], at[3]});
      });
  Window window{.sizes = {weight[1], weight[2]},
                .strides = {1, 1},
                .dilations = {1, 1},
                .pads = {0, 0, 0, 0}};
  return convolution.finish(convolution.filter(sparse, mirrored, window));
}

template <typename Op>
Window getPoolWindow(Builder &b, Op op) {
  return {.sizes = {Index(b, op.getKernel()[0]), Index(b, op.getKernel()[1])},
          .strides = llvm::to_vector(op.getStride()),
          .dilations = {1, 1},
          .pads = llvm::to_vector(op.getPad())};
}

/// Folds each window of `image`, padded with `padding`, into `start`.
Value pool(TosaBuilder &tosa, Value image, const Window &window, Value padding,
           Value start, function_ref<Value(Value, Value)> fold) {
  SmallVector<Index> sizes = window.countPlaces(tosa, image);
  sizes.push_back(tosa.getSizes(image).back());
  Exprs place = tosa.getLoops(0, 4), offsets = tosa.getLoops(4, 2);
  // The second input only gives the window's loops their sizes.
  Values inputs = {window.pad(tosa, image, padding),
                   tosa.makeEmpty(window.sizes, start.getType())};
  return tosa.makeGeneric(
      inputs, tosa.fill(sizes, start),
      {window.locate(place, offsets, place.back()), offsets, place},
      [&](ValueRange in) { return Values{fold(in[2], in[0])}; })[0];
}

LogicalResult lowerMaxPool(tosa::MaxPool2dOp op, PatternRewriter &rewriter) {
  if (!TosaBuilder::suits(op))
    return failure();
  TosaBuilder tosa(op, rewriter);
  Builder &b = tosa.b;
  Extremum extremum{.isMaximum = true,
                    .ignoresNaN = op.getNanMode() == "IGNORE"};
  Value start = extremum.getStart(b, getElementTypeOrSelf(op.getInput()));
  return tosa.finish(
      pool(tosa, op.getInput(), getPoolWindow(b, op), start, start,
           [&](Value x, Value y) { return extremum.combine(b, x, y); }));
}

/// TOSA's `apply_scale_32` of an i32 by its `reciprocal_scale` of an i64.
Value divideInFixedPoint(TosaBuilder &tosa, Value sum, Value count) {
  Builder &b = tosa.b;
  auto constant = [&](int64_t value) -> Value {
    return b.create<arith::ConstantOp>(b.getI64IntegerAttr(value));
  };
  Value bits = b.create<arith::SubIOp>(
      constant(64), b.create<math::CountLeadingZerosOp>(
                        b.create<arith::SubIOp>(count, constant(1))));
  Value multiplier = b.create<arith::DivUIOp>(
      b.create<arith::ShLIOp>(constant((1 << 30) + 1), bits), count);
  Value half = b.create<arith::ShLIOp>(constant(1 << 29), bits);
  Value scaled =
      b.create<arith::MulIOp>(tosa.convert(sum, count.getType()), multiplier);
  return b.create<arith::ShRSIOp>(b.create<arith::AddIOp>(scaled, half),
                                  b.create<arith::AddIOp>(bits, constant(30)));
}

LogicalResult lowerAveragePool(tosa::AvgPool2dOp op,
                               PatternRewriter &rewriter) {
  if (!TosaBuilder::suits(op))
    return failure();
  TosaBuilder tosa(op, rewriter);
  Builder &b = tosa.b;
  Window window = getPoolWindow(b, op);
  Type sum = op.getAccType(), result = getElementTypeOrSelf(op.getType());
  Value inputZero = getZeroPoint(tosa, op.getInputZp());
  Value outputZero = getZeroPoint(tosa, op.getOutputZp());
  Value sums =
      pool(tosa, op.getInput(), window, inputZero, tosa.getZero(sum),
           [&](Value total, Value element) {
             return add(b, total, centre(tosa, element, inputZero, sum));
           });

  SmallVector<Index> image = tosa.getSizes(op.getInput());
  auto divide = [&](ValueRange in) {
    // Padding does not count.
    Index pixels(b, 1);
    for (unsigned i = 0; i < 2; ++i) {
      Index first =
          tosa.getIndex(i + 1) * window.strides[i] - window.pads[2 * i];
      pixels =
          pixels * ((first + window.sizes[i]).min(image[i + 1]) - first.max(0));
    }
    Value count = b.create<arith::IndexCastOp>(b.getI64Type(), Value(pixels));
    if (!sum.isInteger()) {
      Value divisor = b.create<arith::SIToFPOp>(
          sum, b.create<arith::TruncIOp>(b.getI32Type(), count));
      return Values{
          tosa.convert(b.create<arith::DivFOp>(in[0], divisor), result)};
    }
    Value mean = add(b, divideInFixedPoint(tosa, in[0], count),
                     tosa.convert(outputZero, count.getType()));
    for (bool isMaximum : {true, false}) {
      Extremum clamp{.isMaximum = isMaximum, .ignoresNaN = false};
      mean = clamp.combine(
          b, mean, tosa.convert(clamp.getStart(b, result), count.getType()));
    }
    return Values{tosa.convert(mean, result)};
  };
  Exprs loops = tosa.getLoops(0, 4);
  return tosa.finish(
      tosa.makeGeneric(sums, tosa.makeEmpty(tosa.getSizes(sums), result),
                       {loops, loops}, divide)[0]);
}

} // namespace

void populateTosaWindowPatterns(RewritePatternSet &patterns) {
  patterns.add(lowerAveragePool)
      .add(lowerConvolution<tosa::Conv2DOp>)
      .add(lowerConvolution<tosa::Conv3DOp>)
      .add(lowerConvolution<tosa::DepthwiseConv2DOp>)
      .add(lowerMaxPool)
      .add(lowerTransposedConvolution);
}

} // namespace tercet
