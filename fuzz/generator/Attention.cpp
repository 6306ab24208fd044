#include "fuzz/generator/Steps.h"

using namespace mlir;

namespace tercet::fuzz {

/// Two matmuls with rows between them, which independent choices seldom make.
Node addAttention(Draft &draft, Node) {
  enum Loop : uint8_t { kHead, kRow, kColumn, kDepth, kLoops };
  Builder &b = draft.b;
  Choices &choose = draft.choose;
  Dim depth = Dim::fix(choose.among({32, 16, 64, 5, 24, 256}));
  Dim width = Dim::fix(choose.among({32, 64, 8, 3, 80, 256}));
  int64_t widest = std::max(depth.getMost(), width.getMost());
  Dim heads = draft.chooseDim(3);
  int64_t room = kMaxElements / countElements(heads);
  Dim keys = draft.chooseDim(room / widest);
  Dim queries = draft.chooseDim(
      std::min({room / widest, room / countElements(keys),
                kMaxProducts / widest / countElements({heads, keys})}));
  Type element = choose.among<Type>(
      {b.getF32Type(), b.getF32Type(), b.getF16Type(), b.getBF16Type()});

  // In any order, as a transpose that was merged would leave it.
  auto index = [&](const Dims &sizes, ArrayRef<Loop> loops) {
    Operand operand;
    for (unsigned i : draft.chooseOrder(std::ssize(loops))) {
      operand.node.dims.push_back(sizes[loops[i]]);
      operand.indices.push_back(b.getAffineDimExpr(loops[i]));
    }
    return operand;
  };
  auto addFactor = [&](const Dims &sizes, Loop line) {
    Operand factor = choose.oneIn(6) ? index(sizes, {line, kDepth})
                                     : index(sizes, {kHead, line, kDepth});
    if (!choose.oneIn(6)) {
      factor.node = draft.addInput(element, factor.node.dims);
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
  Operand key = addFactor(sizes, kColumn);
  Node x = addProducts(
      draft, {query, key},
      draft.whole(createSums(draft, b.getF32Type(), {heads, queries, keys})),
      kLoops);
  if (choose.oneIn(2))
    x = choose.oneIn(4) ? addUnary(draft, x) : addBinary(draft, x);
  for (int64_t steps = 1 + choose.below(2); steps > 0; --steps)
    x = draft.mode != Mode::Exact && choose.oneIn(2)
            ? addSoftmax(draft, x)
            : addNormalization(draft, x);
  x = convert(draft, x, element);

  sizes = {heads, queries, width, keys};
  Operand shares{x,
                 {b.getAffineDimExpr(kHead), b.getAffineDimExpr(kRow),
                  b.getAffineDimExpr(kDepth)}};
  Operand value = addFactor(sizes, kColumn);
  Operand result = index(sizes, {kHead, kRow, kColumn});
  result.node = createSums(draft, b.getF32Type(), result.node.dims);
  return addProducts(draft, {shares, value}, result, kLoops);
}

} // namespace tercet::fuzz
