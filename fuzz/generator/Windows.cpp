// Steps that slide a window over an image: convolutions and pools.

#include "fuzz/generator/Steps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::fuzz {
namespace {

constexpr int64_t kMaxTaps = 9;

SmallVector<AffineExpr> getLoops(Builder &b, ArrayRef<int64_t> loops) {
  return llvm::map_to_vector(
      loops, [&](int64_t loop) { return b.getAffineDimExpr(loop); });
}

Node obtainImage(Draft &draft, const Node &x) {
  if (x.getRank() == 4 && countElements(x.dims) <= draft.limits.elements / 4)
    return x;
  int64_t side = draft.limits.imageSide;
  Dims dims = {draft.chooseDim(3), draft.chooseDim(side), draft.chooseDim(side),
               draft.chooseDim(side)};
  return draft.addLeaf(x.getElement(), dims);
}

/// An image that is padded for a window, and the shape that sliding gives.
struct Sliding {
  Sliding(Draft &draft, const Node &x, TypedAttr padding)
      : image(x), isChannelsFirst(draft.choose.oneIn(2)),
        channel(isChannelsFirst ? 1 : 3), first(isChannelsFirst ? 2 : 1) {
    SmallVector<int64_t> reach, low(4), high(4);
    for (int64_t i = first; i < first + 2; ++i) {
      window.push_back(Dim::fix(draft.choose.among({1, 3, 3, 2})));
      strides.push_back(draft.choose.among({1, 1, 2}));
      dilations.push_back(draft.choose.among({1, 1, 1, 2}));
      reach.push_back((window.back().sizes[0] - 1) * dilations.back() + 1);
      low[i] = draft.choose.below(2);
      high[i] = std::max(reach.back() - x.dims[i].getLeast() - low[i], low[i]);
    }
    if (std::ranges::max(high) > 0)
      image = pad(draft, x, low, high, padding);
    dims = image.dims;
    for (int64_t i = 0; i < 2; ++i) {
      Dim size = image.dims[first + i];
      dims[first + i] = draft.derive(size.isStatic(), [&](size_t call) {
        return (size.sizes[call] - reach[i]) / strides[i] + 1;
      });
      draft.sizes.emplace_back(
          dims[first + i],
          (draft.getSize(image, first + i) - reach[i]) / strides[i] + 1);
    }
  }

  /// Loops 0 to 3 are those of the result, and the next two those of the
  /// window.
  Operand read(Draft &draft) const {
    Operand operand = draft.whole(image);
    for (int64_t i = 0; i < 2; ++i)
      operand.indices[first + i] =
          operand.indices[first + i] * strides[i] +
          draft.b.getAffineDimExpr(4 + i) * dilations[i];
    return operand;
  }

  template <typename Op>
  Node create(Builder &b, const Node &filter, const Node &start) const {
    return {b.create<Op>(start.value.getType(),
                         ValueRange{image.value, filter.value}, start.value,
                         b.getI64TensorAttr(strides),
                         b.getI64TensorAttr(dilations))
                .getResult(0),
            start.dims};
  }

  Node image;
  bool isChannelsFirst;
  /// Positions among the image's dimensions: its channels, and its height.
  int64_t channel, first;
  Dims window, dims;
  SmallVector<int64_t> strides, dilations;
};

/// Bytes with one zero point and one scale, as in a QDQ model.
Node addQuantizedImage(Draft &draft, const Dims &dims, Type sum) {
  Builder &b = draft.b;
  bool isSigned = draft.choose.oneIn(2);
  int64_t zeroPoint = draft.choose.among({0, 3, 127});
  Node bytes = draft.addInput(b.getI8Type(), dims);
  return draft.map(draft.whole(bytes), sum, dims, [&](ValueRange in) {
    Value value = convert(
        draft,
        b.create<arith::SubIOp>(convert(draft, in[0], b.getI32Type(), isSigned),
                                b.create<arith::ConstantOp>(b.getIntegerAttr(
                                    b.getI32Type(), zeroPoint))),
        sum);
    if (sum.isInteger())
      return value;
    return apply(
        draft, "arith.mulf",
        {value, b.create<arith::ConstantOp>(b.getFloatAttr(sum, 0.25))});
  });
}

Node addFilter(Draft &draft, Type sum, const Dims &shape, bool isQuantized) {
  return isQuantized ||
                 (draft.choose.oneIn(4) && sum.getIntOrFloatBitWidth() == 32)
             ? dequantizeAnyhow(draft, sum, shape, isQuantized)
             : draft.addLeaf(sum, shape);
}

/// Splits the channels into groups, and joins those of the result again.
Node convolveInGroups(Draft &draft, const Sliding &sliding, int64_t groups,
                      bool isQuantized) {
  enum Loop : uint8_t { kRow = 4, kColumn, kFilter, kChannel, kLoops };
  Builder &b = draft.b;
  Type sum = sliding.image.getElement();
  int64_t at = sliding.channel;
  SmallVector<ReassociationIndices> split = pairUp(5, at);
  auto divide = [&](Operand &operand, Dim within, Loop loop) {
    operand.node.dims[at] = Dim::fix(groups);
    operand.node.dims.insert(operand.node.dims.begin() + at + 1, within);
    operand.indices.insert(operand.indices.begin() + at + 1,
                           b.getAffineDimExpr(loop));
  };
  Dim channels = Dim::fix(sliding.image.dims[at].getMost() / groups);
  Dim filters = Dim::fix(draft.choose.among({1, 2, 3}));
  Operand image = sliding.read(draft);
  divide(image, channels, kChannel);
  image.node.value = b.create<tensor::ExpandShapeOp>(
      draft.getType(sum, image.node.dims), image.node.value, split);
  Operand filter{addFilter(draft, sum,
                           {Dim::fix(groups), filters, channels,
                            sliding.window[0], sliding.window[1]},
                           isQuantized),
                 getLoops(b, {at, kFilter, kChannel, kRow, kColumn})};
  Operand result{{{}, sliding.dims}, draft.getLoops(4)};
  divide(result, filters, kFilter);
  result.node = createSums(draft, sum, result.node.dims);
  Node grouped = addProducts(draft, {image, filter}, result, kLoops);
  Dims dims = sliding.dims;
  dims[at] = Dim::fix(groups * filters.getMost());
  return {b.create<tensor::CollapseShapeOp>(draft.getType(sum, dims),
                                            grouped.value, split),
          dims};
}

} // namespace

Node addConvolution(Draft &draft, Node x) {
  Builder &b = draft.b;
  const Limits &limits = draft.limits;
  Type sum = getSumType(draft, x.getElement());
  x = obtainImage(draft, x);
  bool isQuantized = draft.choose.oneIn(4) && sum.getIntOrFloatBitWidth() == 32;
  x = isQuantized ? addQuantizedImage(draft, x.dims, sum)
                  : convert(draft, x, sum);
  Sliding sliding(
      draft, x, draft.choose.oneIn(3) ? b.getOneAttr(sum) : b.getZeroAttr(sum));
  Dim channels = sliding.image.dims[sliding.channel];
  if (draft.choose.oneIn(3) && channels.isStatic() && channels.getMost() > 0) {
    // With as many groups as channels, it is depthwise.
    int64_t count = channels.getMost();
    draft.note("convolution", "grouped");
    return convolveInGroups(
        draft, sliding,
        std::gcd(count, draft.choose.among<int64_t>({count, 2, 3})),
        isQuantized);
  }

  Dims dims = sliding.dims, &window = sliding.window;
  Dim &filters = dims[sliding.channel];
  filters = Dim::fix(1);
  filters = draft.chooseDim(
      std::min({limits.elements / countElements(dims),
                limits.products / kMaxTaps / countElements(sliding.image.dims),
                limits.elements / kMaxTaps / countElements(channels)}));
  Node filter = addFilter(draft, sum,
                          sliding.isChannelsFirst
                              ? Dims{filters, channels, window[0], window[1]}
                              : Dims{window[0], window[1], channels, filters},
                          isQuantized);
  Node sums = createSums(draft, sum, dims);
  // As import spells it.
  if (isQuantized || draft.choose.oneIn(3)) {
    enum Loop : uint8_t { kRow = 4, kColumn, kChannel, kLoops };
    Operand image = sliding.read(draft);
    image.indices[sliding.channel] = b.getAffineDimExpr(kChannel);
    auto order = sliding.isChannelsFirst
                     ? std::array<int64_t, 4>{1, kChannel, kRow, kColumn}
                     : std::array<int64_t, 4>{kRow, kColumn, kChannel, 3};
    return addProducts(draft, {image, {filter, getLoops(b, order)}},
                       draft.whole(sums), kLoops);
  }
  return sliding.isChannelsFirst
             ? sliding.create<linalg::Conv2DNchwFchwOp>(b, filter, sums)
             : sliding.create<linalg::Conv2DNhwcHwcfOp>(b, filter, sums);
}

Node addPool(Draft &draft, Node x) {
  Builder &b = draft.b;
  Type sum = getSumType(draft, x.getElement());
  x = obtainImage(draft, x);
  // The maximum of a QDQ model.
  bool isQuantized = sum.isF32() && draft.choose.oneIn(3);
  TypedAttr padding =
      isQuantized ? b.getF32FloatAttr(-INFINITY) : b.getZeroAttr(sum);
  Sliding sliding(draft,
                  isQuantized ? addQuantizedImage(draft, x.dims, sum)
                              : convert(draft, x, sum),
                  padding);
  Node window = draft.createEmpty(sum, sliding.window);
  Node start = isQuantized ? draft.createFill(padding, sliding.dims)
                           : createSums(draft, sum, sliding.dims);
  if (isQuantized || draft.choose.oneIn(2))
    return sliding.isChannelsFirst
               ? sliding.create<linalg::PoolingNchwMaxOp>(b, window, start)
               : sliding.create<linalg::PoolingNhwcMaxOp>(b, window, start);
  return sliding.isChannelsFirst
             ? sliding.create<linalg::PoolingNchwSumOp>(b, window, start)
             : sliding.create<linalg::PoolingNhwcSumOp>(b, window, start);
}

} // namespace tercet::fuzz
