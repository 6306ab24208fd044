// Matmuls, scaled or not.

#include "fuzz/generator/Steps.h"

using namespace mlir;

namespace tercet::fuzz {
namespace {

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
  loops.push_back(draft.chooseDim(
      std::min({draft.limits.products / countElements(x.dims),
                draft.limits.elements / rows, draft.limits.elements / depth}),
      !x.dims[k].isStatic() || draft.choose.oneIn(2)));

  auto index = [&](ArrayRef<int64_t> chosen) {
    Operand operand;
    for (unsigned i : draft.chooseOrder(std::ssize(chosen))) {
      operand.node.dims.push_back(loops[chosen[i]]);
      operand.indices.push_back(b.getAffineDimExpr(chosen[i]));
    }
    return operand;
  };
  // A second loop of the sum, as in an einsum.
  int64_t second = k - 1;
  bool sumsTwo = second >= 0 && !llvm::is_contained(used, second) &&
                 draft.choose.oneIn(6) &&
                 countElements({loops[second], loops[k], loops[rank]}) <=
                     draft.limits.elements;
  if (sumsTwo)
    used.insert(used.end() - 2, second);
  Operand factor = index(used);
  factor.node = makeFactor(factor.node.dims);
  auto kept = llvm::to_vector(llvm::seq(rank + 1));
  llvm::erase(kept, k);
  if (sumsTwo)
    llvm::erase(kept, second);
  Operand result = index(kept);
  result.node = createSums(draft, sum, result.node.dims);
  SmallVector<Operand> inputs = {draft.whole(x), factor};
  if (draft.choose.oneIn(4))
    std::swap(inputs[0], inputs[1]);
  return addProducts(draft, inputs, result, rank + 1);
}

} // namespace

Type getSumType(Draft &draft, Type element) {
  if (element.isF64() || element.isInteger(64))
    return element;
  return element.isInteger() ? Type(draft.b.getI32Type())
                             : draft.b.getF32Type();
}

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

} // namespace tercet::fuzz
