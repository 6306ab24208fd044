// Gathers that a kernel does for itself: of experts' matrices, of the pages of
// a cache, and of the rows of a matmul's weight.

#include "compiler/ir/Ops.h"
#include "fuzz/generator/Steps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::fuzz {
namespace {

/// One of `count` for each of `rows`. Equal neighbours are a group.
Node addChoices(Draft &draft, const Dim &rows, int64_t count) {
  enum Spread : uint8_t { kRuns, kAnywhere, kLopsided, kOnlyLast, kOutOfRange };
  constexpr std::array kNames = {"runs", "anywhere", "lopsided",
                                 "only the last", "out of range"};
  Spread spread = draft.choose.among(
      {kRuns, kAnywhere, kLopsided, kOnlyLast, kRuns, kLopsided, kOutOfRange});
  draft.note("choices", kNames[spread]);
  draft.mayFail |= spread == kOutOfRange;
  int64_t run = draft.choose.among({3, 1, 7, 16, 40});
  return draft.addInput(
      draft.b.getIntegerType(draft.choose.among({64, 32})), {rows},
      [=](Random &random, size_t call, int64_t position) -> uint64_t {
        if (spread == kOnlyLast || (spread == kLopsided && random() % 16 != 0))
          return count - 1;
        if (spread == kOutOfRange && call > 0 && random() % 16 == 0)
          return count;
        // Every other one has no row.
        return spread == kRuns ? (position / run * 2 + call) % count
                               : random() % count;
      });
}

Value checkChoice(Builder &b, Value choice, int64_t count) {
  return b.create<CheckIndexOp>(
      b.create<arith::IndexCastOp>(b.getIndexType(), choice),
      Value(Index(b, count)), /*wrap=*/false);
}

} // namespace

Node addPages(Draft &draft, Type element, const Dims &dims, int64_t axis) {
  Builder &b = draft.b;
  draft.note("step", "pages");
  int64_t pages = draft.choose.among({3, 1, 8}),
          size = draft.choose.among({16, 1, 5, 128});
  size = std::min(size, dims[axis].getMost() + 1);
  Dims stored = dims;
  stored[axis] = Dim::fix(size);
  // A cache that grows has a dynamic number of pages.
  stored.insert(stored.begin(), draft.derive(draft.choose.oneIn(2),
                                             [&](size_t) { return pages; }));
  Node cache = draft.addInput(element, stored),
       table = addChoices(draft, dims[axis], pages);
  Type result = draft.choose.oneIn(2) ? b.getF32Type() : element;
  return draft.map(
      {{table, {b.getAffineDimExpr(axis)}}}, result, dims, [&](ValueRange in) {
        Values point = {b.create<arith::IndexCastOp>(b.getIndexType(), in[0])};
        for (int64_t dimension = 0; dimension < std::ssize(dims); ++dimension)
          point.push_back(b.create<linalg::IndexOp>(dimension));
        point[axis + 1] =
            b.create<arith::RemUIOp>(point[axis + 1], Value(Index(b, size)));
        return convert(draft, b.create<tensor::ExtractOp>(cache.value, point),
                       result);
      });
}

Node addTiedEmbedding(Draft &draft, Node) {
  Builder &b = draft.b;
  Choices &choose = draft.choose;
  AffineExpr m = b.getAffineDimExpr(0), n = b.getAffineDimExpr(1),
             k = b.getAffineDimExpr(2);
  int64_t depth =
      std::min(choose.among<int64_t>({128, 64, 96, 37}), draft.limits.depth);
  int64_t count = draft.limits.elements / depth - choose.among({0, 0, 3});
  Dim rows = draft.chooseDim(draft.limits.products / 4 / (depth * count));
  Type activation =
      choose.among<Type>({b.getI8Type(), b.getF32Type(), b.getBF16Type()});
  bool isInteger = activation.isInteger();
  Node x = draft.addInput(activation, {rows, Dim::fix(depth)});
  if (isInteger)
    x = dequantize(draft, x, {1, 32}, b.getF32Type());
  Type element =
      choose.oneIn(3) ? activation : chooseQuantizedType(draft, isInteger);
  Node table = draft.addConstant(
      element, {Dim::fix(count), Dim::fix(depth)},
      element.isInteger(8) && choose.oneIn(2) ? Filler(drawSixBits) : Filler());
  Node weight = isInteger || element != activation
                    ? dequantize(draft, table, {1, 32}, b.getF32Type())
                    : table;
  Node logits = addProducts(
      draft, {{x, {m, k}}, {weight, {n, k}}},
      draft.whole(createSums(draft, b.getF32Type(), {rows, Dim::fix(count)})),
      3);
  // The lookup is a part of the result, so that neither is dead.
  return draft.map({draft.whole(logits), {addChoices(draft, rows, count), {m}}},
                   b.getF32Type(), logits.dims, [&](ValueRange in) -> Value {
                     Index column(b, Value(b.create<linalg::IndexOp>(1)));
                     Value found = b.create<tensor::ExtractOp>(
                         table.value, Values{checkChoice(b, in[1], count),
                                             column / 2 % depth});
                     return b.create<arith::SelectOp>(
                         (column % 2).equals(0),
                         convert(draft, found, b.getF32Type()), in[0]);
                   });
}

Node addExperts(Draft &draft, Node) {
  Builder &b = draft.b;
  Choices &choose = draft.choose;
  AffineExpr m = b.getAffineDimExpr(0), n = b.getAffineDimExpr(1),
             k = b.getAffineDimExpr(2);
  int64_t count = choose.among({4, 2, 3, 9});
  int64_t depth = std::min(choose.among<int64_t>({32, 64, 128, 96, 16, 131, 7}),
                           draft.limits.depth);
  int64_t width = std::clamp<int64_t>(draft.limits.elements / (count * depth),
                                      1, choose.among({16, 64, 8, 33, 100}));
  Dim rows = draft.chooseDim(draft.limits.products / 8 / (depth * width));
  int64_t block = choose.among({32, 0, 16, 32});

  Type activation =
      choose.among<Type>({b.getF32Type(), b.getI8Type(), b.getBF16Type(),
                          b.getI8Type(), b.getF16Type()});
  bool isInteger = activation.isInteger();
  Type sum =
      isInteger && choose.oneIn(4) ? Type(b.getI32Type()) : b.getF32Type();
  Node x = draft.addInput(activation, {rows, Dim::fix(depth)});
  if (isInteger)
    x = dequantize(draft, x, {1, block}, sum);

  bool isTransposed = choose.oneIn(4);
  Dims dims = {Dim::fix(count), Dim::fix(width), Dim::fix(depth)};
  SmallVector<int64_t> blocks = {choose.among({1, 1, 1, 0}), 1, block};
  if (isTransposed) {
    std::swap(dims[1], dims[2]);
    std::swap(blocks[1], blocks[2]);
  }
  Type element =
      choose.oneIn(3) ? activation : chooseQuantizedType(draft, isInteger);
  Filler filler =
      element.isInteger(8) && choose.oneIn(2) ? Filler(drawSixBits) : Filler();
  Node stack = choose.oneIn(4) ? draft.addLeaf(element, dims, filler)
                               : draft.addConstant(element, dims, filler);
  if (isInteger || element != activation)
    stack = dequantize(draft, stack, blocks, sum);

  Node experts = addChoices(draft, rows, count);
  dims[0] = rows;
  Node matrices =
      draft.map({{experts, {m}}}, stack.getElement(), dims, [&](ValueRange in) {
        Values point = {checkChoice(b, in[0], count),
                        b.create<linalg::IndexOp>(1),
                        b.create<linalg::IndexOp>(2)};
        return b.create<tensor::ExtractOp>(stack.value, point);
      });
  SmallVector<Operand> factors = {
      {x, {m, k}}, {matrices, {m, isTransposed ? k : n, isTransposed ? n : k}}};
  if (choose.oneIn(4))
    std::swap(factors[0], factors[1]);
  Node product = addProducts(
      draft, factors,
      draft.whole(createSums(draft, sum, {rows, Dim::fix(width)})), 3);
  return choose.oneIn(3) ? addUnary(draft, product) : product;
}

} // namespace tercet::fuzz
