// Matmuls, scaled or not, and convolutions.

#include "fuzz/generator/Steps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::fuzz {
namespace {

Type getSumType(Draft &draft, Type element) {
  if (element.isF64() || element.isInteger(64))
    return element;
  return element.isInteger() ? Type(draft.b.getI32Type())
                             : draft.b.getF32Type();
}

/// Multiplies `x`, along one of its dimensions, by what `makeFactor` gives.
Node multiply(Draft &draft, const Node &x, Type sum,
              function_ref<Node(const Dims &)> makeFactor) {
  Builder &b = draft.b;
  int64_t rank = x.getRank();
  int64_t k = rank - 1 - (draft.choose.oneIn(4) ? draft.choose.below(rank) : 0);
  Dims loops = x.dims;
  loops[k] = Dim::fix(1);
  int64_t rows = countElements(loops);
  loops[k] = x.dims[k];
  SmallVector<int64_t> used = {k, rank};
  if (k > 0 && draft.choose.oneIn(4))
    used.insert(used.begin(), 0);
  int64_t depth =
      countElements(loops[k]) * (used.size() > 2 ? countElements(loops[0]) : 1);
  // Weights need static sizes.
  loops.push_back(
      draft.chooseDim(std::min({kMaxProducts / countElements(x.dims),
                                kMaxElements / rows, kMaxElements / depth}),
                      !x.dims[k].isStatic() || draft.choose.oneIn(2)));

  auto index = [&](ArrayRef<int64_t> chosen) {
    Operand operand;
    for (unsigned i : draft.chooseOrder(std::ssize(chosen))) {
      operand.node.dims.push_back(loops[chosen[i]]);
      operand.indices.push_back(b.getAffineDimExpr(chosen[i]));
    }
    return operand;
  };
  Operand factor = index(used);
  factor.node = makeFactor(factor.node.dims);
  auto kept = llvm::to_vector(llvm::seq(rank + 1));
  llvm::erase(kept, k);
  Operand result = index(kept);
  result.node = createSums(draft, sum, result.node.dims);
  SmallVector<Operand> inputs = {draft.whole(x), factor};
  if (draft.choose.oneIn(4))
    std::swap(inputs[0], inputs[1]);
  return addProducts(draft, inputs, result, rank + 1);
}

Node dequantizeAnyhow(Draft &draft, Type sum, const Dims &dims,
                      bool prefersIntegers) {
  Type element = chooseQuantizedType(draft, sum.isInteger() || prefersIntegers);
  SmallVector<int64_t> blocks;
  while (blocks.size() < dims.size())
    blocks.push_back(draft.choose.among({0, 1, 32, 1, 32, 16, 8, 512, 3, 64}));
  return dequantize(draft, draft.addLeaf(element, dims), blocks, sum);
}

} // namespace

Node createSums(Draft &draft, Type sum, const Dims &dims) {
  return draft.choose.oneIn(5)
             ? draft.obtain(sum, dims)
             : draft.createFill(draft.b.getZeroAttr(sum), dims);
}

Node addProducts(Draft &draft, ArrayRef<Operand> factors, const Operand &sums,
                 int64_t loops) {
  Builder &b = draft.b;
  Type sum = sums.node.getElement();
  return draft.compute(factors, sums, loops, [&](ValueRange in) -> Value {
    Value left = convert(draft, in[0], sum);
    Value right = convert(draft, in[1], sum);
    if (sum.isInteger())
      return b.create<arith::AddIOp>(in[2],
                                     b.create<arith::MulIOp>(left, right));
    return b.create<arith::AddFOp>(in[2], b.create<arith::MulFOp>(left, right));
  });
}

Node addMatmul(Draft &draft, Node x) {
  return multiply(
      draft, x, getSumType(draft, x.getElement()),
      [&](const Dims &dims) { return draft.obtain(x.getElement(), dims); });
}

Node addScaledMatmul(Draft &draft, Node x) {
  bool isTwoSided = draft.choose.oneIn(2);
  Type sum = isTwoSided && draft.choose.oneIn(3) ? Type(draft.b.getI32Type())
                                                 : draft.b.getF32Type();
  bool prefersIntegers = isTwoSided && draft.choose.oneIn(2);
  x = isTwoSided ? dequantizeAnyhow(draft, sum, x.dims, prefersIntegers)
                 : convert(draft, x, sum);
  return multiply(draft, x, sum, [&](const Dims &dims) {
    return dequantizeAnyhow(draft, sum, dims, prefersIntegers);
  });
}

Node addConvolution(Draft &draft, Node x) {
  constexpr int64_t kMaxTaps = 9;
  Builder &b = draft.b;
  Type sum = getSumType(draft, x.getElement());
  if (x.getRank() != 4 || countElements(x.dims) > kMaxElements / 4) {
    Dims dims = {draft.chooseDim(3), draft.chooseDim(17), draft.chooseDim(17),
                 draft.chooseDim(17)};
    x = draft.addLeaf(x.getElement(), dims);
  }
  x = convert(draft, x, sum);
  bool isChannelsFirst = draft.choose.oneIn(2);
  int64_t channel = isChannelsFirst ? 1 : 3;
  int64_t image = isChannelsFirst ? 2 : 1;

  Dims window;
  SmallVector<int64_t> strides, dilations, reach;
  SmallVector<int64_t> low(4), high(4);
  for (int64_t i = image; i < image + 2; ++i) {
    window.push_back(Dim::fix(draft.choose.among({1, 3, 3, 2})));
    strides.push_back(draft.choose.among({1, 1, 2}));
    dilations.push_back(draft.choose.among({1, 1, 1, 2}));
    reach.push_back((window.back().sizes[0] - 1) * dilations.back() + 1);
    low[i] = draft.choose.below(2);
    high[i] = std::max(reach.back() - x.dims[i].getLeast() - low[i], low[i]);
  }
  if (std::ranges::max(high) > 0)
    x = pad(draft, x, low, high);
  Dims dims = x.dims;
  for (int64_t i = 0; i < 2; ++i) {
    Dim size = x.dims[image + i];
    dims[image + i] = draft.derive(size.isStatic(), [&](size_t call) {
      return (size.sizes[call] - reach[i]) / strides[i] + 1;
    });
    draft.sizes.emplace_back(
        dims[image + i],
        (draft.getSize(x, image + i) - reach[i]) / strides[i] + 1);
  }
  dims[channel] = Dim::fix(1);
  dims[channel] = draft.chooseDim(
      std::min({kMaxElements / countElements(dims),
                kMaxProducts / kMaxTaps / countElements(x.dims),
                kMaxElements / kMaxTaps / countElements(x.dims[channel])}));
  Dims shape = isChannelsFirst
                   ? Dims{dims[channel], x.dims[channel], window[0], window[1]}
                   : Dims{window[0], window[1], x.dims[channel], dims[channel]};
  Node filter = draft.choose.oneIn(4) && sum.getIntOrFloatBitWidth() == 32
                    ? dequantizeAnyhow(draft, sum, shape, false)
                    : draft.addLeaf(sum, shape);
  Value sums = createSums(draft, sum, dims).value;
  auto create = [&]<typename Op>(Op) -> Value {
    return b
        .create<Op>(sums.getType(), ValueRange{x.value, filter.value}, sums,
                    b.getI64TensorAttr(strides), b.getI64TensorAttr(dilations))
        .getResult(0);
  };
  return {isChannelsFirst ? create(linalg::Conv2DNchwFchwOp())
                          : create(linalg::Conv2DNhwcHwcfOp()),
          dims};
}

} // namespace tercet::fuzz
