// What a decoder does to one token, which a GPU runs as one launch: a little
// work on a row, several weights that multiply it, and a little work after.

#include "compiler/ir/Ops.h"
#include "fuzz/generator/Steps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::fuzz {

/// Normalises each `block` of a row on its own, if those divide it.
static Node normalizeBlocks(Draft &draft, const Node &x, int64_t block) {
  int64_t length = x.dims[1].getMost();
  if (length % block != 0)
    return addNormalization(draft, x);
  Builder &b = draft.b;
  Dims dims = {x.dims[0], Dim::fix(length / block), Dim::fix(block)};
  Node blocks = addNormalization(
      draft, {b.create<tensor::ExpandShapeOp>(
                  draft.getType(x.getElement(), dims), x.value, pairUp(3, 1)),
              dims});
  return {b.create<tensor::CollapseShapeOp>(x.value.getType(), blocks.value,
                                            pairUp(3, 1)),
          x.dims};
}

static Node addSmallWork(Draft &draft, Node x) {
  Choices &choose = draft.choose;
  if (choose.oneIn(3))
    x = addNormalization(draft, x);
  if (choose.oneIn(3))
    x = normalizeBlocks(draft, x, choose.among({32, 8}));
  return choose.oneIn(4) ? addGenerate(draft, x) : x;
}

static Node writeToCache(Draft &draft, const Node &x) {
  constexpr int64_t kPlaces = 5;
  Builder &b = draft.b;
  Node cache = draft.addInput(x.getElement(), {Dim::fix(kPlaces), x.dims[1]});
  bool overruns = draft.choose.oneIn(4);
  Node places = draft.addInput(b.getI64Type(), {x.dims[0], Dim::fix(1)},
                               [=](Random &random, size_t call, int64_t) {
                                 return overruns && call == 2
                                            ? kPlaces
                                            : random() % kPlaces;
                               });
  draft.mayFail |= overruns;
  return {b.create<ScatterOp>(x.value, cache.value, places.value,
                              ArrayRef<int64_t>{0}, ArrayRef<int64_t>{0},
                              ArrayRef<int64_t>{-1, 1}, false, false),
          cache.dims};
}

Node addProjections(Draft &draft, Node) {
  Builder &b = draft.b;
  Choices &choose = draft.choose;
  AffineExpr m = b.getAffineDimExpr(0), n = b.getAffineDimExpr(1),
             k = b.getAffineDimExpr(2);
  int64_t depth = std::min<int64_t>(
      choose.among({64, 32, 160, 256, 72, 1056, 2048}), draft.limits.depth);
  int64_t block = choose.among({32, 0, 32, 16, 128});
  Dim rows = draft.derive(choose.oneIn(5),
                          [more = choose.among({3, 2, 11})](size_t call) {
                            return call == 1 ? more : 1;
                          });
  if (rows.isStatic())
    rows = Dim::fix(1);
  Type activation =
      choose.among<Type>({b.getI8Type(), b.getBF16Type(), b.getF32Type(),
                          b.getI8Type(), b.getF16Type()});
  Type sum = b.getF32Type();
  Node x =
      addSmallWork(draft, draft.addInput(activation, {rows, Dim::fix(depth)}));
  if (activation.isInteger())
    x = dequantize(draft, x, {1, block}, sum);

  auto chooseWidth = [&] {
    return Dim::fix(std::min<int64_t>(choose.among({32, 16, 72, 5, 200, 300}),
                                      draft.limits.elements / depth));
  };
  auto project = [&](Dim width) {
    Type element = choose.oneIn(4)
                       ? activation
                       : chooseQuantizedType(draft, activation.isInteger());
    Node weight = draft.addConstant(element, {width, Dim::fix(depth)});
    if (element.isInteger() || element != activation)
      weight = dequantize(draft, weight, {1, block}, sum);
    return addProducts(draft, {{x, {m, k}}, {weight, {n, k}}},
                       draft.whole(createSums(draft, sum, {rows, width})), 3);
  };
  Node y = project(chooseWidth());
  for (int64_t more = choose.below(3); more > 0; --more) {
    if (choose.oneIn(2)) {
      draft.nodes.push_back(addSmallWork(draft, y));
      y = project(chooseWidth());
      continue;
    }
    // As a gate meets what it lets through.
    Node other = project(y.dims[1]);
    y = draft.map({draft.whole(y), draft.whole(other)}, sum, y.dims,
                  [&](ValueRange in) { return combine(draft, in[0], in[1]); });
  }
  y = addSmallWork(draft, y);
  return choose.oneIn(3) ? writeToCache(draft, y) : y;
}

} // namespace tercet::fuzz
