// Reductions, and the steps that are built around one.

#include "fuzz/generator/Steps.h"

using namespace mlir;

namespace tercet::fuzz {
namespace {

/// A sum of these rounds so much that nothing can be said of it.
bool isNarrowFloat(Type type) {
  return isa<FloatType>(type) && type.getIntOrFloatBitWidth() < 32;
}

/// An op whose result does not depend on the order in which it reduces.
StringRef chooseReducer(Draft &draft, Type type) {
  if (type.isF16() || type.isBF16())
    return draft.choose.among<StringRef>(
        {"arith.maximumf", "arith.minimumf", "arith.addf"});
  if (isNarrowFloat(type))
    return draft.choose.among<StringRef>({"arith.maximumf", "arith.minimumf"});
  if (isa<FloatType>(type))
    return draft.choose.among<StringRef>({"arith.addf", "arith.addf",
                                          "arith.maximumf", "arith.minimumf",
                                          "arith.addf", "arith.maxnumf"});
  return draft.choose.among<StringRef>({"arith.addi", "arith.maxsi",
                                        "arith.minui", "arith.xori",
                                        "arith.muli", "arith.andi"});
}

/// Over the dimensions that are not in `kept`.
Node reduce(Draft &draft, const Node &x, ArrayRef<unsigned> kept) {
  Type element = x.getElement();
  Operand result;
  for (unsigned dimension : kept) {
    result.node.dims.push_back(x.dims[dimension]);
    result.indices.push_back(draft.b.getAffineDimExpr(dimension));
  }
  StringRef reducer = chooseReducer(draft, element);
  result.node =
      draft.choose.oneIn(4)
          ? draft.obtain(element, result.node.dims)
          : draft.createFill(draft.b.getOneAttr(element), result.node.dims);
  return draft.compute(
      {draft.whole(x)}, result, x.getRank(),
      [&](ValueRange in) { return apply(draft, reducer, in); });
}

Node widenForSums(Draft &draft, const Node &x) {
  return isNarrowFloat(x.getElement()) && !draft.choose.oneIn(3)
             ? convert(draft, x, draft.b.getF32Type())
             : x;
}

} // namespace

Node addReduction(Draft &draft, Node x) {
  SmallVector<unsigned> kept = draft.chooseOrder(x.getRank());
  kept.truncate(draft.choose.below(std::max<int64_t>(x.getRank(), 1)));
  return reduce(draft, widenForSums(draft, x), kept);
}

Node addNormalization(Draft &draft, Node x) {
  Node wide = widenForSums(draft, x);
  int64_t rows = std::max<int64_t>(x.getRank() - 1 - draft.choose.oneIn(4), 0);
  Operand summary{
      reduce(draft, wide, llvm::to_vector(llvm::seq<unsigned>(rows))),
      draft.getLoops(rows)};
  return draft.map(
      {draft.whole(wide), summary}, x.getElement(), x.dims, [&](ValueRange in) {
        return convert(draft, combine(draft, in[0], in[1]), x.getElement());
      });
}

Node addSoftmax(Draft &draft, Node x) {
  x = convert(draft, x, draft.b.getF32Type());
  Type element = x.getElement();
  auto fold = [&](const Node &terms, StringRef reducer, float start) {
    Operand result{draft.createFill(draft.b.getF32FloatAttr(start),
                                    Dims(ArrayRef(x.dims).drop_back())),
                   draft.getLoops(x.getRank() - 1)};
    result.node =
        draft.compute({draft.whole(terms)}, result, x.getRank(),
                      [&](ValueRange in) { return apply(draft, reducer, in); });
    return result;
  };
  Operand maxima = fold(
      x, draft.choose.among<StringRef>({"arith.maximumf", "arith.maxnumf"}),
      -INFINITY);
  Node powers =
      draft.map({draft.whole(x), maxima}, element, x.dims, [&](ValueRange in) {
        return apply(draft, "math.exp",
                     apply(draft, "arith.subf", in.take_front(2)));
      });
  // ONNX's Attention gives 0 for a row whose keys are all masked.
  bool clearsNaN = draft.choose.oneIn(5);
  return draft.map(
      {draft.whole(powers), fold(powers, "arith.addf", 0)}, element, x.dims,
      [&](ValueRange in) -> Value {
        Builder &b = draft.b;
        Value share = apply(draft, "arith.divf", in.take_front(2));
        if (!clearsNaN)
          return share;
        return b.create<arith::SelectOp>(
            b.create<arith::CmpFOp>(arith::CmpFPredicate::UNO, share, share),
            b.create<arith::ConstantOp>(b.getF32FloatAttr(0)), share);
      });
}

Node addArgMax(Draft &draft, Node x) {
  Builder &b = draft.b;
  Type element = x.getElement(), word = b.getI64Type();
  int64_t axis = x.getRank() - 1 - draft.choose.below(x.getRank());
  Dims dims = x.dims;
  dims.erase(dims.begin() + axis);
  AffineMap all = b.getMultiDimIdentityMap(x.getRank()),
            kept = all.dropResult(axis);
  SmallVector iterators(x.getRank(), utils::IteratorType::parallel);
  iterators[axis] = utils::IteratorType::reduction;
  Values starts = {draft.createFill(b.getOneAttr(element), dims).value,
                   draft.createFill(b.getZeroAttr(word), dims).value};
  auto op = b.create<linalg::GenericOp>(
      ValueRange(starts).getTypes(), x.value, starts, ArrayRef{all, kept, kept},
      iterators, [](OpBuilder &, Location, ValueRange) {});
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(op.getBody());
  ValueRange in = op.getBody()->getArguments();
  Value index =
      b.create<arith::IndexCastOp>(word, b.create<linalg::IndexOp>(axis));
  if (draft.choose.oneIn(3)) {
    // Two reductions that have nothing to do with each other.
    b.create<linalg::YieldOp>(ValueRange{
        apply(draft, chooseReducer(draft, element), in.take_front(2)),
        apply(draft, "arith.addi", {in[2], convert(draft, in[0], word)})});
  } else {
    Value isLarger =
        element.isInteger()
            ? Value(b.create<arith::CmpIOp>(arith::CmpIPredicate::sgt, in[0],
                                            in[1]))
            : b.create<arith::CmpFOp>(arith::CmpFPredicate::OGT, in[0], in[1]);
    b.create<linalg::YieldOp>(
        ValueRange{b.create<arith::SelectOp>(isLarger, in[0], in[1]),
                   b.create<arith::SelectOp>(isLarger, index, in[2])});
  }
  if (draft.choose.oneIn(2))
    draft.nodes.push_back({op.getResult(0), dims});
  return {op.getResult(1), dims};
}

Node addOverlap(Draft &draft, Node x) {
  int64_t axis = draft.choose.below(x.getRank());
  Type element = x.getElement();
  Operand result{draft.obtain(element, x.dims), draft.getLoops(x.getRank())};
  AffineExpr &index = result.indices[axis];
  index = draft.choose.among({index.floorDiv(2), index % 3, index.ceilDiv(2)});
  // Each of those stays within a dimension of 3 or more.
  if (x.dims[axis].getLeast() < 3)
    index = draft.b.getAffineDimExpr(axis).floorDiv(2);
  StringRef op = element.isInteger() ? "arith.subi" : "arith.maximumf";
  return draft.compute(draft.whole(x), result, x.getRank(),
                       [&](ValueRange in) { return apply(draft, op, in); });
}

} // namespace tercet::fuzz
