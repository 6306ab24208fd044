#include "compiler/frontend/builder/Sizes.h"

#include "compiler/ir/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::frontend {

using arith::CmpIPredicate;
using symbolic::Atom;
using symbolic::Range;

Expr Sizes::define(Value value, const Range &range) {
  symbols.push_back(value);
  return Expr::symbol(symbols.size() - 1, range);
}

Exprs Sizes::defineElements(Value tensor, bool isUnsigned) {
  if (auto found = state.readTensors.find(tensor);
      found != state.readTensors.end())
    return found->second;
  auto type = cast<RankedTensorType>(tensor.getType());
  Range range = Range::ofInt64();
  if (type.getElementType().isInteger(1)) {
    range = {symbolic::Integer(0), symbolic::Integer(1)};
    isUnsigned = true;
  }
  Exprs elements;
  for (ArrayRef<int64_t> position : enumeratePositions(
           Exprs(type.getShape().begin(), type.getShape().end()))) {
    Value element = ir.create<tensor::ExtractOp>(
        tensor, llvm::map_to_vector(
                    position, [&](int64_t index) { return build(index); }));
    Type index = ir.getIndexType();
    elements.push_back(define(
        isUnsigned ? ir.createOrFold<arith::IndexCastUIOp>(index, element)
                   : ir.createOrFold<arith::IndexCastOp>(index, element),
        range));
  }
  return state.readTensors[tensor] = elements;
}

Expr Sizes::makeOpaque(const Expr &expr) {
  Range range = state.facts.getRange(simplify(expr)), limit = Range::ofInt64();
  return define(materialize(expr),
                {std::clamp(range.min, limit.min, limit.max),
                 std::clamp(range.max, limit.min, limit.max)});
}

Expr Sizes::settle(const Expr &expr) {
  constexpr uint64_t kMaxWeight = 96;
  Expr simplified = simplify(expr);
  return simplified.getWeight() > kMaxWeight ? makeOpaque(simplified)
                                             : simplified;
}

Exprs Sizes::simplify(ArrayRef<Expr> exprs) const {
  return llvm::map_to_vector(exprs,
                             [&](const Expr &expr) { return simplify(expr); });
}

Value Sizes::materialize(const Expr &expr) { return build(simplify(expr)); }

Value Sizes::materializeCondition(const Expr &condition) {
  return buildCondition(simplify(condition));
}

SmallVector<OpFoldResult> Sizes::fold(ArrayRef<Expr> exprs) {
  SmallVector<OpFoldResult> results;
  for (const Expr &expr : simplify(exprs)) {
    if (std::optional<int64_t> constant = expr.getInt64())
      results.push_back(ir.getIndexAttr(*constant));
    else
      results.push_back(build(expr));
  }
  return results;
}

Value Sizes::build(const Expr &expr) {
  if (auto found = state.values.find(expr); found != state.values.end())
    return found->second;
  Value value;
  if (expr.isConstant()) {
    if (!expr.getInt64() && !std::exchange(overflowed, true))
      ir.emitError("a size overflows 64 bits");
    value = ir.create<arith::ConstantIndexOp>(expr.getInt64().value_or(0));
  } else if (const Atom *atom = expr.getAtom()) {
    value = buildAtom(*atom);
  } else {
    value = buildPolynomial(expr);
  }
  return state.values[expr] = value;
}

bool Sizes::mayOverflow(const Expr &expr) const {
  return !Range::ofInt64().contains(state.facts.getRange(expr));
}

static Value multiply(ImplicitLocOpBuilder &ir, Value lhs, Value rhs,
                      bool checked) {
  if (checked) {
    Type i64 = ir.getI64Type();
    Value left = ir.createOrFold<arith::IndexCastOp>(i64, lhs);
    Value right = ir.createOrFold<arith::IndexCastOp>(i64, rhs);
    auto wide = ir.create<arith::MulSIExtendedOp>(left, right);
    Value sign = ir.create<arith::ShRSIOp>(
        wide.getLow(), ir.create<arith::ConstantOp>(ir.getI64IntegerAttr(63)));
    ir.create<RequireOp>(
        ir.create<arith::CmpIOp>(CmpIPredicate::eq, wide.getHigh(), sign),
        "the size {} * {} overflows 64 bits", ValueRange{lhs, rhs});
  }
  return ir.create<arith::MulIOp>(lhs, rhs);
}

Value Sizes::buildPolynomial(const Expr &expr) {
  if (expr.getTerms().size() == 1) {
    symbolic::Term rest = expr.getTerms().front();
    Expr last =
        rest.coefficient != 1
            ? Expr(std::exchange(rest.coefficient, symbolic::Integer(1)))
            : Expr(rest.factors.pop_back_val());
    Value lhs = build(Expr(std::vector{rest}));
    return multiply(ir, lhs, build(last), mayOverflow(expr));
  }
  Expr first(std::vector{expr.getTerms().front()});
  Value lhs = build(expr - first), rhs = build(first);
  Value sum = ir.create<arith::AddIOp>(lhs, rhs);
  if (mayOverflow(expr)) {
    // A sum that did not wrap moved in the direction of `rhs`.
    Value fell = ir.create<arith::CmpIOp>(CmpIPredicate::slt, sum, lhs);
    Value rises =
        ir.createOrFold<arith::CmpIOp>(CmpIPredicate::sge, rhs, build(0));
    ir.create<RequireOp>(ir.createOrFold<arith::XOrIOp>(fell, rises),
                         "the size {} + {} overflows 64 bits",
                         ValueRange{lhs, rhs});
  }
  return sum;
}

Value Sizes::buildAtom(const Atom &atom) {
  if (atom.kind == Atom::Kind::Symbol)
    return symbols[atom.symbol];
  Value lhs = build(atom.operands[atom.operands.size() - 2]);
  Value rhs = build(atom.operands.back());
  switch (atom.kind) {
  case Atom::Kind::Product:
    return multiply(ir, lhs, rhs, /*checked=*/true);
  case Atom::Kind::FloorDiv:
    if (state.facts.getRange(atom.operands.front()).min >= 0)
      return ir.create<arith::DivSIOp>(lhs, rhs);
    return ir.create<arith::FloorDivSIOp>(lhs, rhs);
  case Atom::Kind::Min:
    return ir.create<arith::MinSIOp>(lhs, rhs);
  case Atom::Kind::Max:
    return ir.create<arith::MaxSIOp>(lhs, rhs);
  case Atom::Kind::Broadcast:
    return ir.create<arith::SelectOp>(
        ir.create<arith::CmpIOp>(CmpIPredicate::eq, lhs, build(1)), rhs, lhs);
  case Atom::Kind::Equal:
  case Atom::Kind::LessEqual:
    return ir.create<arith::IndexCastUIOp>(ir.getIndexType(),
                                           buildComparison(atom));
  case Atom::Kind::Select:
    return ir.create<arith::SelectOp>(buildCondition(atom.operands.front()),
                                      lhs, rhs);
  case Atom::Kind::Symbol:
    break;
  }
  llvm_unreachable("symbols were handled first");
}

Value Sizes::buildComparison(const Atom &atom) {
  Value lhs = build(atom.operands[0]), rhs = build(atom.operands[1]);
  return ir.create<arith::CmpIOp>(
      atom.kind == Atom::Kind::Equal ? CmpIPredicate::eq : CmpIPredicate::sle,
      lhs, rhs);
}

Value Sizes::buildCondition(const Expr &condition) {
  using Kind = Atom::Kind;
  const Atom *atom = condition.getAtom();
  if (atom && (atom->kind == Kind::Equal || atom->kind == Kind::LessEqual))
    return buildComparison(*atom);
  auto isCondition = [&](const Expr &expr) {
    return Range{symbolic::Integer(0), symbolic::Integer(1)}.contains(
        state.facts.getRange(expr));
  };
  if (atom && (atom->kind == Kind::Min || atom->kind == Kind::Max) &&
      llvm::all_of(atom->operands, isCondition)) {
    Value lhs = buildCondition(atom->operands[0]);
    Value rhs = buildCondition(atom->operands[1]);
    if (atom->kind == Kind::Min)
      return ir.create<arith::AndIOp>(lhs, rhs);
    return ir.create<arith::OrIOp>(lhs, rhs);
  }
  if (Expr opposite = negation(condition); opposite.getAtom()) {
    Value value = buildCondition(opposite);
    return ir.create<arith::XOrIOp>(value, buildCondition(1));
  }
  Value value = build(condition);
  return ir.createOrFold<arith::CmpIOp>(CmpIPredicate::ne, value, build(0));
}

LogicalResult Sizes::require(const Expr &condition, StringRef message,
                             ArrayRef<Expr> values) {
  Expr simplified = simplify(condition);
  if (simplified == 1)
    return success();
  if (simplified == 0) {
    std::string text;
    llvm::raw_string_ostream stream(text);
    for (const Expr &value : simplify(values)) {
      auto [before, after] = message.split("{}");
      stream << before;
      if (value.isConstant())
        stream << value.getConstantTerm();
      else
        stream << "a run-time value";
      message = after;
    }
    return ir.emitError(text + message);
  }

  Value holds = buildCondition(simplified);
  ir.create<RequireOp>(holds, message,
                       llvm::map_to_vector(values, [&](const Expr &value) {
                         return materialize(value);
                       }));
  state.facts.assume(simplified);
  // The size keeps its SSA value under its new form.
  if (const Atom *atom = simplified.getAtom();
      atom && atom->kind == Atom::Kind::Equal)
    if (Expr size = simplify(atom->operands[0]); !size.isConstant())
      state.values.try_emplace(size, build(atom->operands[0]));
  return success();
}

LogicalResult Sizes::requireEqual(const Expr &actual, const Expr &expected,
                                  const Twine &what) {
  return require(equal(actual, expected), (what + " is {}; expected {}").str(),
                 {actual, expected});
}

FailureOr<Expr> Sizes::divide(const Expr &count, const Expr &divisor,
                              StringRef things) {
  if (std::optional<Expr> quotient = divideExactly(simplify(count), divisor))
    return *quotient;
  Expr quotient = simplify(floorDiv(count, divisor));
  if (!quotient.isConstant())
    quotient = makeOpaque(quotient);
  if (failed(require(equal(count, quotient * divisor),
                     ("{} " + things + " are not divisible by {}").str(),
                     {count, divisor})))
    return failure();
  return quotient;
}

} // namespace tercet::frontend
