#include "compiler/ir/Index.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tercet {

Index::Operand::Operand(Value value) {
  if (std::optional<int64_t> known = getConstantIntValue(value))
    constant = *known;
  else
    this->value = value;
}

Index Index::get(Builder &builder, OpFoldResult size) {
  if (std::optional<int64_t> known = getConstantIntValue(size))
    return {builder, *known};
  return {builder, cast<Value>(size)};
}

Index::operator Value() const {
  return value ? value : builder->create<arith::ConstantIndexOp>(constant);
}

OpFoldResult Index::getFoldResult() const {
  return value ? OpFoldResult(value) : builder->getIndexAttr(constant);
}

template <typename Op>
Index Index::apply(Operand other) const {
  Value left = *this;
  Value right = with(other);
  return with(builder->createOrFold<Op>(left, right));
}

Index Index::operator+(Operand other) const {
  if (is(0))
    return with(other);
  return with(other).is(0) ? *this : apply<arith::AddIOp>(other);
}

Index Index::operator-(Operand other) const {
  return with(other).is(0) ? *this : apply<arith::SubIOp>(other);
}

Index Index::operator*(Operand other) const {
  if (is(1) || with(other).is(0))
    return with(other);
  return is(0) || with(other).is(1) ? *this : apply<arith::MulIOp>(other);
}

Index Index::min(Operand other) const { return apply<arith::MinSIOp>(other); }
Index Index::max(Operand other) const { return apply<arith::MaxSIOp>(other); }

Index Index::operator/(Operand other) const {
  return apply<arith::DivUIOp>(other);
}

Index Index::operator%(Operand other) const {
  return apply<arith::RemUIOp>(other);
}

Index Index::floorDiv(Operand other) const {
  return apply<arith::FloorDivSIOp>(other);
}

static Value compare(Builder &b, arith::CmpIPredicate predicate, Value left,
                     Index::Operand right) {
  return b.createOrFold<arith::CmpIOp>(predicate, left, Index(b, right));
}

Value Index::equals(Operand other) const {
  return compare(*builder, arith::CmpIPredicate::eq, *this, other);
}

Value Index::operator<(Operand other) const {
  return compare(*builder, arith::CmpIPredicate::slt, *this, other);
}

Value Index::operator<=(Operand other) const {
  return compare(*builder, arith::CmpIPredicate::sle, *this, other);
}

Value Index::isBelow(Operand size) const {
  return compare(*builder, arith::CmpIPredicate::ult, *this, size);
}

Index Index::onlyIf(Value condition, Operand otherwise) const {
  Value chosen = *this;
  Value other = with(otherwise);
  return with(builder->createOrFold<arith::SelectOp>(condition, chosen, other));
}

Index product(Builder &b, ArrayRef<Index> factors) {
  Index result(b, 1);
  for (Index factor : factors)
    result = result * factor;
  return result;
}

SmallVector<Index> delinearize(Index flat, ArrayRef<Index> sizes) {
  SmallVector<Index> indices(sizes.size(), flat);
  for (size_t i = sizes.size(); i > 1; --i) {
    indices[i - 2] = indices[i - 1] / sizes[i - 1];
    indices[i - 1] = indices[i - 1] % sizes[i - 1];
  }
  return indices;
}

Value flag(Builder &b, bool value) {
  return b.create<arith::ConstantOp>(b.getBoolAttr(value));
}

Value negate(Builder &b, Value condition) {
  return b.createOrFold<arith::XOrIOp>(condition, flag(b, true));
}

/// The op folds only a constant on its right.
template <typename Op>
static Value combineFlags(Builder &b, Value left, Value right) {
  if (matchPattern(left, m_Constant()))
    std::swap(left, right);
  return b.createOrFold<Op>(left, right);
}

Value both(Builder &b, Value left, Value right) {
  return combineFlags<arith::AndIOp>(b, left, right);
}

Value either(Builder &b, Value left, Value right) {
  return combineFlags<arith::OrIOp>(b, left, right);
}

static void fillBlock(Builder &b, Block *block, function_ref<Values()> body) {
  OpBuilder::InsertionGuard guard(b);
  block->clear();
  b.setInsertionPointToStart(block);
  b.create<scf::YieldOp>(body());
}

Values forRange(Builder &b, Index::Operand begin, Index::Operand end,
                Index::Operand step, ValueRange carried,
                function_ref<Values(Index, ValueRange)> body) {
  if (!begin.value && !end.value && !step.value) {
    if (begin.constant >= end.constant)
      return carried;
    if (end.constant - begin.constant <= step.constant)
      return body(Index(b, begin), carried);
  }
  Values bounds = {Index(b, begin), Index(b, end), Index(b, step)};
  auto loop = b.create<scf::ForOp>(bounds[0], bounds[1], bounds[2], carried);
  fillBlock(b, loop.getBody(), [&] {
    return body(Index(b, loop.getInductionVar()), loop.getRegionIterArgs());
  });
  return loop.getResults();
}

void forRange(Builder &b, Index::Operand begin, Index::Operand end,
              Index::Operand step, function_ref<void(Index)> body) {
  forRange(b, begin, end, step, {}, [&](Index i, ValueRange) {
    body(i);
    return Values();
  });
}

Values branch(Builder &b, Value condition, TypeRange types,
              function_ref<Values()> whenTrue,
              function_ref<Values()> whenFalse) {
  if (matchPattern(condition, m_One()))
    return whenTrue();
  if (matchPattern(condition, m_Zero()))
    return whenFalse();
  auto op = b.create<scf::IfOp>(types, condition, /*withElseRegion=*/true);
  fillBlock(b, op.thenBlock(), whenTrue);
  fillBlock(b, op.elseBlock(), whenFalse);
  return op.getResults();
}

void when(Builder &b, Value condition, function_ref<void()> body) {
  branch(
      b, condition, {},
      [&] {
        body();
        return Values();
      },
      [] { return Values(); });
}

} // namespace tercet
