// The masks of attention, in the spellings that exporters have for them.

#include "fuzz/generator/Steps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::fuzz {
namespace {

enum class Kind : uint8_t { Causal, Window, Length };

/// A flag for each query and key, which says whether the key counts.
Node computeFlags(Draft &draft, const Dims &dims, Kind kind) {
  using enum arith::CmpIPredicate;
  Builder &b = draft.b;
  Choices &choose = draft.choose;
  Type word = b.getI64Type();
  auto make = [&](int64_t number) -> Value {
    return b.create<arith::ConstantOp>(b.getI64IntegerAttr(number));
  };
  auto position = [](Random &, size_t, int64_t index) { return index; };
  // The positions of the keys are a loop's index, or a constant that counts.
  SmallVector<Operand> inputs = {
      {draft.addLeaf(
           word, {},
           [](Random &random, size_t, int64_t) { return 1 + random() % 20; }),
       {}}};
  if (dims[1].isStatic() && choose.oneIn(3))
    inputs.push_back({draft.addConstant(word, {dims[1]}, position),
                      {b.getAffineDimExpr(1)}});
  // Or they are looked up, as for packed sequences.
  constexpr int64_t kEntries = 7;
  Value table;
  if (choose.oneIn(6)) {
    Dims entries = {Dim::fix(kEntries)};
    table = draft
                .map(draft.whole(draft.addLeaf(word, entries, position)), word,
                     entries,
                     [&](ValueRange in) -> Value {
                       return b.create<arith::MulIOp>(in[0], in[0]);
                     })
                .value;
  }
  return draft.map(inputs, b.getI1Type(), dims, [&](ValueRange in) -> Value {
    auto getIndex = [&](int64_t loop) -> Value {
      return b.create<arith::IndexCastOp>(word,
                                          b.create<linalg::IndexOp>(loop));
    };
    Value key = inputs.size() > 1 ? in[1] : getIndex(1);
    if (table)
      key = b.create<tensor::ExtractOp>(
          table, Value(b.create<arith::IndexCastOp>(
                     b.getIndexType(),
                     b.create<arith::RemUIOp>(key, make(kEntries)))));
    Value last = b.create<arith::AddIOp>(
        getIndex(0), choose.oneIn(2) ? in[0] : make(choose.below(3)));
    if (kind == Kind::Length)
      last = choose.oneIn(2) ? b.create<arith::MinSIOp>(last, in[0]) : in[0];
    Value counts = choose.oneIn(2)
                       ? b.create<arith::CmpIOp>(sle, key, last)
                       : negate(b, b.create<arith::CmpIOp>(sgt, key, last));
    if (kind != Kind::Window)
      return counts;
    Value first = b.create<arith::SubIOp>(last, make(1 + choose.below(20)));
    return both(b, counts, b.create<arith::CmpIOp>(sgt, key, first));
  });
}

Node storeFlags(Draft &draft, const Dims &dims, Kind kind) {
  int64_t keys = dims[1].getMost();
  int64_t reach = kind == Kind::Window ? 1 + draft.choose.below(8) : INT32_MAX;
  return draft.addConstant(draft.b.getI1Type(), dims,
                           [=](Random &, size_t, int64_t position) {
                             int64_t back = position / keys - position % keys;
                             return back >= 0 && back < reach;
                           });
}

/// Gives `flags` a dimension for heads, by way of a view.
Operand addHeads(Draft &draft, const Node &flags) {
  Builder &b = draft.b;
  Dims dims = {Dim::fix(1), flags.dims[0], flags.dims[1]};
  Value view = b.create<tensor::ExpandShapeOp>(
      draft.getType(flags.getElement(), dims), flags.value,
      ArrayRef<ReassociationIndices>{{0, 1}, {2}});
  return {{view, dims},
          {b.getAffineConstantExpr(0), b.getAffineDimExpr(1),
           b.getAffineDimExpr(2)}};
}

} // namespace

Node addMask(Draft &draft, const Node &scores) {
  Builder &b = draft.b;
  Choices &choose = draft.choose;
  Dims dims(ArrayRef(scores.dims).take_back(2));
  Kind kind = choose.among({Kind::Causal, Kind::Window, Kind::Length});
  bool isStored = dims[0].isStatic() && dims[1].isStatic() && choose.oneIn(2);
  draft.note("mask", isStored ? "stored" : "computed");
  Node mask = (isStored ? storeFlags : computeFlags)(draft, dims, kind);

  auto make = [&](float number) -> Value {
    return b.create<arith::ConstantOp>(b.getF32FloatAttr(number));
  };
  Value hidden = make(choose.among({-INFINITY, -65504.0F, -0x1p127F}));
  bool isAdded = choose.oneIn(2);
  if (isAdded)
    mask = draft.map(draft.whole(mask), b.getF32Type(), dims,
                     [&](ValueRange in) -> Value {
                       return b.create<arith::SelectOp>(in[0], make(0), hidden);
                     });
  Operand read =
      choose.oneIn(3)
          ? addHeads(draft, mask)
          : Operand{mask, {b.getAffineDimExpr(1), b.getAffineDimExpr(2)}};
  return draft.map({draft.whole(scores), read}, b.getF32Type(), scores.dims,
                   [&](ValueRange in) -> Value {
                     if (isAdded)
                       return b.create<arith::AddFOp>(in[0], in[1]);
                     return b.create<arith::SelectOp>(in[1], in[0], hidden);
                   });
}

} // namespace tercet::fuzz
