#include "fuzz/generator/Steps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::fuzz {

/// An input of `dims`, as the filled part of a cache that is longer along
/// `axis`.
static Node addFilledPart(Draft &draft, Type element, const Dims &dims,
                          int64_t axis) {
  Builder &b = draft.b;
  int64_t spare = draft.choose.among({1, 0, 5});
  Dims whole = dims;
  whole[axis] = draft.derive(dims[axis].isStatic(), [&](size_t call) {
    return dims[axis].sizes[call] + spare;
  });
  Node cache = draft.addInput(element, whole);
  if (llvm::is_contained(whole, Dim::fix(0)))
    return draft.addInput(element, dims);
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(b, b.getLoc(), cache.value);
  Index filled = draft.getSize(cache, axis) - spare;
  draft.sizes.emplace_back(dims[axis], filled);
  sizes[axis] = dims[axis].isStatic() ? filled.getFoldResult() : Value(filled);
  return {b.create<tensor::ExtractSliceOp>(
              draft.getType(element, dims), cache.value,
              SmallVector<OpFoldResult>(dims.size(), b.getIndexAttr(0)), sizes,
              SmallVector<OpFoldResult>(dims.size(), b.getIndexAttr(1))),
          dims};
}

/// Repeats each element along `axis`, as for heads that share it.
static Node repeat(Draft &draft, const Node &x, int64_t axis, int64_t times) {
  Dims wide = x.dims, merged = x.dims;
  wide.insert(wide.begin() + axis + 1, Dim::fix(times));
  merged[axis] = Dim::fix(x.dims[axis].getMost() * times);
  Operand read{x, draft.getLoops(x.getRank() + 1)};
  read.indices.erase(read.indices.begin() + axis + 1);
  Node copies = draft.map(read, x.getElement(), wide,
                          [](ValueRange in) { return in[0]; });
  SmallVector<ReassociationIndices> groups;
  for (int64_t dimension = 0; dimension < x.getRank(); ++dimension)
    groups.push_back({dimension + (dimension > axis)});
  groups[axis].push_back(axis + 1);
  return {draft.b.create<tensor::CollapseShapeOp>(
              draft.getType(x.getElement(), merged), copies.value, groups),
          merged};
}

/// Two matmuls with rows between them, which independent choices seldom make.
Node addAttention(Draft &draft, Node) {
  enum Loop : uint8_t { kHead, kRow, kColumn, kDepth, kLoops };
  Builder &b = draft.b;
  Choices &choose = draft.choose;
  // As models have it, which is what an online softmax takes.
  bool isUsual = draft.mode != Mode::Exact && choose.oneIn(2);
  auto chooseHeadSize = [&](std::initializer_list<int64_t> sizes) {
    return Dim::fix(std::min(choose.among(sizes), draft.limits.depth / 4));
  };
  Dim depth = chooseHeadSize({32, 16, 64, 5, 24, 256});
  Dim width = chooseHeadSize({32, 64, 8, 3, 80, 256});
  int64_t widest = std::max(depth.getMost(), width.getMost());
  int64_t sharers = choose.among({1, 1, 2, 3});
  Dim heads = sharers > 1 ? Dim::fix(sharers * choose.among({2, 1}))
                          : draft.chooseDim(3);
  int64_t room = draft.limits.elements / countElements(heads);
  // It merges blocks of keys only if there are many.
  int64_t more = isUsual && choose.oneIn(2)
                     ? std::min<int64_t>(600, room / widest * 3 / 4)
                     : 0;
  Dim keys = draft.chooseDim(room / widest - more);
  if (more != 0)
    keys = draft.derive(keys.isStatic(),
                        [&](size_t call) { return keys.sizes[call] + more; });
  // A step of decoding has few.
  Dim queries = draft.chooseDim(
      choose.oneIn(4) ? 6
                      : std::min({room / widest, room / countElements(keys),
                                  draft.limits.products / widest /
                                      countElements({heads, keys})}));
  Type element = choose.among<Type>(
      {b.getF32Type(), b.getF32Type(), b.getF16Type(), b.getBF16Type()});

  // Tensor cores take keys and values of 16 bits, with queries of any type.
  Type cached = choose.oneIn(2)
                    ? element
                    : choose.among<Type>({b.getBF16Type(), b.getF16Type()});
  if (isUsual && choose.oneIn(2))
    element = b.getF32Type();
  bool isPaged = choose.oneIn(3);

  // In any order, as a transpose that was merged would leave it.
  auto index = [&](const Dims &sizes, ArrayRef<Loop> loops) {
    Operand operand;
    for (unsigned i : draft.chooseOrder(std::ssize(loops))) {
      operand.node.dims.push_back(sizes[loops[i]]);
      operand.indices.push_back(b.getAffineDimExpr(loops[i]));
    }
    return operand;
  };
  auto addFactor = [&](const Dims &sizes, Loop line, Loop overKeys) {
    Operand factor = choose.oneIn(6) ? index(sizes, {line, kDepth})
                                     : index(sizes, {kHead, line, kDepth});
    if (isPaged && !choose.oneIn(6)) {
      factor.node = addPages(
          draft, choose.oneIn(2) ? cached : b.getF16Type(), factor.node.dims,
          llvm::find(factor.indices, b.getAffineDimExpr(overKeys)) -
              factor.indices.begin());
      return factor;
    }
    if (!choose.oneIn(6)) {
      Dims dims = factor.node.dims;
      int64_t head = llvm::find(factor.indices, b.getAffineDimExpr(kHead)) -
                     factor.indices.begin();
      bool isShared = sharers > 1 && head < std::ssize(dims);
      if (isShared)
        dims[head] = Dim::fix(heads.getMost() / sharers);
      factor.node = choose.oneIn(2)
                        ? addFilledPart(draft, cached, dims,
                                        choose.below(std::ssize(dims)))
                        : draft.addInput(cached, dims);
      if (isShared)
        factor.node = repeat(draft, factor.node, head, sharers);
      return factor;
    }
    SmallVector<int64_t> blocks;
    while (blocks.size() < factor.indices.size())
      blocks.push_back(choose.among({1, 0, 32, 16}));
    factor.node = dequantize(
        draft,
        draft.addInput(chooseQuantizedType(draft, false), factor.node.dims),
        blocks, b.getF32Type());
    return factor;
  };

  Dims sizes = {heads, queries, keys, depth};
  Operand query = index(sizes, {kHead, kRow, kDepth});
  query.node = draft.addInput(element, query.node.dims);
  Operand key = addFactor(sizes, kColumn, kColumn);
  Dims scores = {heads, queries, keys};
  Node x = isUsual ? draft.createFill(b.getF32FloatAttr(0), scores)
                   : createSums(draft, b.getF32Type(), scores);
  x = addProducts(draft, {query, key}, draft.whole(x), kLoops);
  if (choose.oneIn(isUsual ? 4 : 2))
    x = choose.oneIn(4) ? addUnary(draft, x) : addBinary(draft, x);
  bool isMasked = !choose.oneIn(3) && draft.mode != Mode::Exact;
  if (isMasked)
    x = addMask(draft, x);
  for (int64_t steps = isMasked || isUsual ? 1 : 1 + choose.below(2); steps > 0;
       --steps)
    x = isMasked || isUsual || (draft.mode != Mode::Exact && choose.oneIn(2))
            ? addSoftmax(draft, x)
            : addNormalization(draft, x);
  x = convert(draft, x, element);

  sizes = {heads, queries, width, keys};
  Operand shares{x,
                 {b.getAffineDimExpr(kHead), b.getAffineDimExpr(kRow),
                  b.getAffineDimExpr(kDepth)}};
  Operand value = addFactor(sizes, kColumn, kDepth);
  Operand result = index(sizes, {kHead, kRow, kColumn});
  result.node = createSums(draft, b.getF32Type(), result.node.dims);
  Node output = addProducts(draft, {shares, value}, result, kLoops);
  return choose.oneIn(4) ? convert(draft, output, element) : output;
}

} // namespace tercet::fuzz
