// Elementwise steps.

#include "fuzz/generator/Steps.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::fuzz {
namespace {

/// The first `exact` of `names` keep whole numbers whole.
StringRef chooseOp(Draft &draft, ArrayRef<StringRef> names, size_t exact) {
  return draft.choose.among(draft.mode == Mode::Exact ? names.take_front(exact)
                                                      : names);
}

} // namespace

Value apply(Draft &draft, StringRef name, ValueRange operands) {
  return draft.b
      .create(draft.b.getLoc(), draft.b.getStringAttr(name), operands,
              operands.front().getType())
      ->getResult(0);
}

Value convert(Draft &draft, Value x, Type to, bool isSigned) {
  Builder &b = draft.b;
  Type from = x.getType();
  if (from == to)
    return x;
  unsigned before = from.getIntOrFloatBitWidth();
  unsigned after = to.getIntOrFloatBitWidth();
  if (from.isInteger() && to.isInteger()) {
    if (before > after)
      return b.create<arith::TruncIOp>(to, x);
    return isSigned ? Value(b.create<arith::ExtSIOp>(to, x))
                    : b.create<arith::ExtUIOp>(to, x);
  }
  if (from.isInteger())
    return isSigned ? Value(b.create<arith::SIToFPOp>(to, x))
                    : b.create<arith::UIToFPOp>(to, x);
  if (to.isInteger()) {
    auto limit = [&](float value) -> Value {
      return b.create<arith::ConstantOp>(b.getF32FloatAttr(value));
    };
    x = b.create<arith::MaxNumFOp>(convert(draft, x, b.getF32Type()),
                                   limit(-100));
    x = b.create<arith::MinNumFOp>(x, limit(100));
    return convert(draft, b.create<arith::FPToSIOp>(b.getI32Type(), x), to);
  }
  if (before == after)
    return convert(draft, convert(draft, x, b.getF32Type()), to);
  return before < after ? Value(b.create<arith::ExtFOp>(to, x))
                        : b.create<arith::TruncFOp>(to, x);
}

Node convert(Draft &draft, const Node &x, Type to) {
  if (x.getElement() == to)
    return x;
  bool isSigned = !draft.choose.oneIn(3);
  return draft.map({draft.whole(x)}, to, x.dims, [&](ValueRange in) {
    return convert(draft, in[0], to, isSigned);
  });
}

Value combine(Draft &draft, Value x, Value y) {
  Builder &b = draft.b;
  bool isFloat = isa<FloatType>(x.getType());
  if (draft.mayFail && !isFloat)
    return b.create<arith::AddIOp>(x, y);
  if (draft.choose.oneIn(8)) {
    using enum arith::CmpIPredicate;
    if (isFloat)
      return b.create<arith::SelectOp>(
          b.create<arith::CmpFOp>(arith::CmpFPredicate::OLT, x, y), x, y);
    // A choice between the two would become a minimum, with no comparison.
    Value isLess =
        b.create<arith::CmpIOp>(draft.choose.among({slt, ult}), x, y);
    return b.create<arith::SelectOp>(isLess, x, b.create<arith::XOrIOp>(x, y));
  }
  StringRef name =
      isFloat ? chooseOp(draft,
                         {"arith.addf", "arith.mulf", "arith.subf",
                          "arith.maximumf", "arith.minimumf", "arith.divf",
                          "arith.maxnumf"},
                         5)
              : draft.choose.among<StringRef>(
                    {"arith.addi", "arith.muli", "arith.subi", "arith.xori",
                     "arith.andi", "arith.maxsi", "arith.minui", "arith.divsi",
                     "arith.remui", "arith.floordivsi"});
  return apply(draft, name, {x, y});
}

Node addUnary(Draft &draft, Node x) {
  return draft.map(
      {draft.whole(x)}, x.getElement(), x.dims, [&](ValueRange in) {
        if (isa<FloatType>(x.getElement()))
          return apply(
              draft,
              chooseOp(draft,
                       {"arith.negf", "math.absf", "math.floor", "math.tanh",
                        "math.exp", "math.erf", "math.sqrt"},
                       3),
              in[0]);
        Value position = x.dims.empty() ? Value(Index(draft.b, 3))
                                        : draft.b.create<linalg::IndexOp>(
                                              draft.choose.below(x.getRank()));
        return combine(
            draft, in[0],
            draft.b.create<arith::IndexCastOp>(x.getElement(), position));
      });
}

Node addBinary(Draft &draft, Node x) {
  Operand other;
  int64_t dropped = draft.choose.oneIn(2) ? draft.choose.below(16) : 0;
  for (unsigned dimension : draft.chooseOrder(x.getRank()))
    if (!(dropped >> dimension & 1)) {
      other.node.dims.push_back(x.dims[dimension]);
      other.indices.push_back(draft.b.getAffineDimExpr(dimension));
    }
  other.node = draft.obtain(x.getElement(), other.node.dims);
  return draft.map({draft.whole(x), other}, x.getElement(), x.dims,
                   [&](ValueRange in) { return combine(draft, in[0], in[1]); });
}

Node addCast(Draft &draft, Node x) {
  return convert(draft, x, draft.chooseType());
}

} // namespace tercet::fuzz
