// Quantised operands, and layers as deployed models have them.

#include "fuzz/generator/Steps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::fuzz {

Type chooseQuantizedType(Draft &draft, bool isInteger) {
  Builder &b = draft.b;
  SmallVector<Type> types = {b.getI4Type(), b.getI8Type()};
  if (!isInteger)
    types.append({b.getType<Float4E2M1FNType>(), b.getType<Float8E4M3FNType>(),
                  b.getI4Type(), b.getType<Float8E5M2Type>(),
                  b.getType<Float6E2M3FNType>(), b.getType<Float6E3M2FNType>(),
                  b.getF16Type(), b.getBF16Type(), b.getF32Type()});
  return draft.choose.among(types);
}

uint64_t drawSixBits(Random &random, size_t, int64_t) {
  return static_cast<uint8_t>(random() % 64 - 32);
}

Node dequantize(Draft &draft, const Node &x, ArrayRef<int64_t> blockSizes,
                Type sum) {
  Builder &b = draft.b;
  const Dims &dims = x.dims;
  Type element = x.getElement();
  bool isSigned = draft.choose.oneIn(2);
  SmallVector<Operand> inputs = {draft.whole(x)};

  Operand blocks;
  for (auto [position, dim, block] : llvm::enumerate(dims, blockSizes))
    if (block != 0) {
      blocks.indices.push_back(b.getAffineDimExpr(position).floorDiv(block));
      blocks.node.dims.push_back(
          block == 1 ? dim : draft.derive(dim.isStatic(), [&](size_t call) {
            return llvm::divideCeilSigned(dim.sizes[call], block);
          }));
    }
  bool hasZeroPoint = element.isInteger() && draft.choose.oneIn(2);
  bool subtractsFirst = hasZeroPoint && draft.choose.oneIn(2);
  if (hasZeroPoint)
    inputs.push_back(
        {draft.addLeaf(element, blocks.node.dims), blocks.indices});
  if (!sum.isInteger()) {
    Type scale = draft.choose.among<Type>({b.getF32Type(),
                                           b.getType<Float8E8M0FNUType>(),
                                           b.getF16Type(), b.getBF16Type()});
    inputs.push_back({draft.addLeaf(scale, blocks.node.dims,
                                    [scale, mode = draft.mode](
                                        Random &random, size_t, int64_t) {
                                      return drawScale(random, scale, mode);
                                    }),
                      blocks.indices});
  }
  return draft.map(inputs, sum, dims, [&](ValueRange in) -> Value {
    Value value = convert(draft, in[0], sum, isSigned);
    if (hasZeroPoint && subtractsFirst) {
      Type word = b.getI32Type();
      value = convert(
          draft,
          b.create<arith::SubIOp>(convert(draft, in[0], word, isSigned),
                                  convert(draft, in[1], word, isSigned)),
          sum);
    } else if (hasZeroPoint) {
      Value zeroPoint = convert(draft, in[1], sum, isSigned);
      value = sum.isInteger() ? Value(b.create<arith::SubIOp>(value, zeroPoint))
                              : b.create<arith::SubFOp>(value, zeroPoint);
    }
    if (sum.isInteger())
      return value;
    Value scale = in[inputs.size() - 1];
    if (isa<Float8E8M0FNUType>(scale.getType()) && isa<FloatType>(element) &&
        !element.isF32())
      return b.create<arith::ScalingExtFOp>(sum, in[0], scale,
                                            arith::FastMathFlagsAttr());
    return b.create<arith::MulFOp>(value, convert(draft, scale, sum));
  });
}

Node dequantizeAnyhow(Draft &draft, Type sum, const Dims &dims,
                      bool prefersIntegers) {
  Type element = chooseQuantizedType(draft, sum.isInteger() || prefersIntegers);
  SmallVector<int64_t> blocks;
  while (blocks.size() < dims.size())
    blocks.push_back(draft.choose.among({0, 1, 32, 1, 32, 16, 8, 512, 3, 64}));
  return dequantize(draft, draft.addLeaf(element, dims), blocks, sum);
}

/// As ONNX has it: the blocks are a dimension of their own while they are
/// scaled.
static Node dequantizeInBlocks(Draft &draft, const Node &x, int64_t block,
                               Type sum) {
  Builder &b = draft.b;
  Dims dims = x.dims;
  dims.back() = Dim::fix(dims.back().getMost() / block);
  dims.push_back(Dim::fix(block));
  SmallVector<ReassociationIndices> groups =
      pairUp(x.getRank() + 1, x.getRank() - 1);
  Node blocks{b.create<tensor::ExpandShapeOp>(
                  draft.getType(x.getElement(), dims), x.value, groups),
              dims};
  SmallVector<int64_t> sizes(dims.size(), 1);
  sizes.back() = 0;
  return {b.create<tensor::CollapseShapeOp>(
              draft.getType(sum, x.dims),
              dequantize(draft, blocks, sizes, sum).value, groups),
          x.dims};
}

Node addEmbedding(Draft &draft, Node) {
  Dims dims = {Dim::fix(draft.choose.among({5, 16})),
               Dim::fix(draft.choose.among({8, 32, 19}))};
  Node rows = addGather(
      draft, dequantizeAnyhow(draft, draft.b.getF32Type(), dims, false));
  return draft.choose.oneIn(2) ? addNormalization(draft, rows) : rows;
}

/// Independent choices seldom meet all that a tuned kernel asks for: a constant
/// weight, a static depth, and blocks that suit both sides.
Node addLayer(Draft &draft, Node) {
  enum Loop : uint8_t { kM, kN, kK, kLoops };
  Builder &b = draft.b;
  Choices &choose = draft.choose;
  std::array<Dim, kLoops> sizes;
  int64_t k = choose.among({32, 64, 128, 96, 256, 16, 80, 1056, 2048, 72, 131});
  k = std::min(k, draft.limits.depth);
  int64_t n = std::min<int64_t>(choose.among({16, 64, 8, 128, 33, 256, 200}),
                                draft.limits.elements / k);
  sizes[kK] = Dim::fix(k);
  sizes[kN] = Dim::fix(n);
  sizes[kM] = draft.chooseDim(std::min(draft.limits.products / (k * n),
                                       draft.limits.elements / std::max(k, n)));
  int64_t block = choose.among({0, 32, 32, 128, 64, 16});

  auto index = [&](Loop line, bool isTransposed) {
    Operand operand{{{}, {sizes[line], sizes[kK]}},
                    {b.getAffineDimExpr(line), b.getAffineDimExpr(kK)}};
    if (isTransposed) {
      std::ranges::reverse(operand.node.dims);
      std::ranges::reverse(operand.indices);
    }
    return operand;
  };
  auto decode = [&](Operand &operand, int64_t blockOfK, Type type) {
    if (choose.oneIn(4) && blockOfK != 0 && k % blockOfK == 0 &&
        operand.indices[1] == b.getAffineDimExpr(kK)) {
      operand.node = dequantizeInBlocks(draft, operand.node, blockOfK, type);
      return;
    }
    SmallVector<int64_t> blocks = {choose.among({1, 1, 1, 0, 128}), blockOfK};
    // One scale for the whole tensor.
    if (choose.oneIn(6))
      blocks = {0, 0};
    if (operand.indices[0] == b.getAffineDimExpr(kK))
      std::ranges::reverse(blocks);
    operand.node = dequantize(draft, operand.node, blocks, type);
  };
  Operand x = index(kM, choose.oneIn(6)), weight = index(kN, choose.oneIn(2));
  Type activation = choose.among<Type>(
      {b.getBF16Type(), b.getI8Type(), b.getF16Type(), b.getF32Type(),
       b.getI8Type(), b.getBF16Type(), b.getType<Float8E4M3FNType>()});
  bool isTwoSided = activation.getIntOrFloatBitWidth() == 8;
  Type sum = activation.isInteger() && choose.oneIn(3) ? Type(b.getI32Type())
                                                       : b.getF32Type();
  Type element = choose.oneIn(isTwoSided ? 2 : 5)
                     ? activation
                     : chooseQuantizedType(draft, activation.isInteger());
  x.node = draft.addLeaf(activation, x.node.dims);
  if (isTwoSided)
    decode(x, choose.oneIn(2) ? block : 0, sum);
  Filler filler;
  // Weights of 7 bits, as quantisers make them for CPUs without VNNI, ones that
  // are just too large for that, and small ones with outliers.
  if (element.isInteger(8) && choose.oneIn(2))
    filler = [most = choose.among({64, 33, 65, 32, 43, 127}),
              odds = choose.among<uint64_t>({2, 16, 64}),
              hasOutliers = choose.oneIn(2)](Random &random, size_t, int64_t) {
      if (hasOutliers && random() % 4000 == 0)
        return static_cast<uint8_t>(INT8_MAX + random() % 2);
      int64_t size =
          random() % odds == 0 ? most : static_cast<int64_t>(random() % 8);
      return static_cast<uint8_t>(random() % 2 == 0 ? size : -size);
    };
  else if (element.isInteger(8) && choose.oneIn(2))
    filler = drawSixBits;
  weight.node = choose.oneIn(4)
                    ? draft.addLeaf(element, weight.node.dims, filler)
                    : draft.addConstant(element, weight.node.dims, filler);
  if (isTwoSided || (element != activation && !choose.oneIn(6)))
    decode(weight, block, sum);
  if (choose.oneIn(5)) {
    weight.node = transpose(draft, weight.node, {1, 0});
    std::ranges::reverse(weight.indices);
  }
  if (!isTwoSided && choose.oneIn(2)) {
    weight.node = convert(draft, weight.node, activation);
    // A prologue that no pattern knows.
    if (choose.oneIn(4))
      weight.node = addUnary(draft, weight.node);
  }

  Operand result{{{}, {sizes[kM], sizes[kN]}}, draft.getLoops(2)};
  if (choose.oneIn(4)) {
    std::ranges::reverse(result.node.dims);
    std::ranges::reverse(result.indices);
    std::swap(x, weight);
  }
  result.node = createSums(draft, sum, result.node.dims);
  Node product = addProducts(draft, {x, weight}, result, kLoops);
  // An epilogue.
  if (choose.oneIn(3))
    product = addBinary(draft, product);
  return choose.oneIn(4) ? addCast(draft, product) : product;
}

} // namespace tercet::fuzz
