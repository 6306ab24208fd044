#include "compiler/frontend/symbolic/Facts.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <algorithm>

namespace tercet::symbolic {
namespace {

using Kind = Atom::Kind;

/// How many times one proof may split into cases.
constexpr int kMaxSplits = 4;

Range operator*(const Range &lhs, const Range &rhs) {
  auto [low, high] = std::minmax({lhs.min * rhs.min, lhs.min * rhs.max,
                                  lhs.max * rhs.min, lhs.max * rhs.max});
  return {low, high};
}

Range hull(const Range &lhs, const Range &rhs) {
  return {std::min(lhs.min, rhs.min), std::max(lhs.max, rhs.max)};
}

Range intersect(const Range &lhs, const Range &rhs) {
  return {std::max(lhs.min, rhs.min), std::min(lhs.max, rhs.max)};
}

/// An expression that is not constant, as `scale * core + offset`.
struct Affine {
  explicit Affine(const Expr &expr) : offset(expr.getConstantTerm()) {
    std::vector<Term> terms = (expr - Expr(offset)).getTerms();
    for (const Term &term : terms)
      scale = llvm::gcd(scale, llvm::abs(term.coefficient));
    if (terms.back().coefficient < 0)
      scale = -scale;
    for (Term &term : terms)
      term.coefficient /= scale;
    core = Expr(std::move(terms));
  }

  Integer scale{0}, offset;
  Expr core;
};

} // namespace

Range Facts::getRange(const Expr &expr) const {
  auto narrow = [&](const Range &range, const Expr &key) {
    auto bound = bounds.find(key);
    return bound == bounds.end() ? range : intersect(range, bound->second);
  };
  if (expr.isConstant())
    return {expr.getConstantTerm(), expr.getConstantTerm()};
  Affine affine(expr);
  Range sum{Integer(0), Integer(0)};
  for (const Term &term : affine.core.getTerms()) {
    Range range{term.coefficient, term.coefficient};
    for (const AtomRef &factor : term.factors)
      range = range * narrow(factor->range, Expr(factor));
    sum = {sum.min + range.min, sum.max + range.max};
  }
  sum = narrow(sum, affine.core) * Range{affine.scale, affine.scale};
  return {sum.min + affine.offset, sum.max + affine.offset};
}

Range Facts::getRange(Kind kind, llvm::ArrayRef<Expr> operands) const {
  Range lhs = getRange(operands[operands.size() - 2]);
  Range rhs = getRange(operands.back());
  switch (kind) {
  case Kind::Product:
    return lhs * rhs;
  case Kind::FloorDiv: {
    Integer least = std::max(rhs.min, Integer(1));
    Integer most = std::max(rhs.max, least);
    return {llvm::floorDiv(lhs.min, lhs.min < 0 ? least : most),
            llvm::floorDiv(lhs.max, lhs.max < 0 ? most : least)};
  }
  case Kind::Min:
    return {std::min(lhs.min, rhs.min), std::min(lhs.max, rhs.max)};
  case Kind::Max:
    return {std::max(lhs.min, rhs.min), std::max(lhs.max, rhs.max)};
  case Kind::Broadcast:
  case Kind::Select:
    return hull(lhs, rhs);
  case Kind::Equal:
  case Kind::LessEqual:
    return {Integer(0), Integer(1)};
  case Kind::Symbol:
    break;
  }
  llvm_unreachable("a symbol is not an operation");
}

bool Facts::provesLessEqual(const Expr &lhs, const Expr &rhs) const {
  return provesNonNegative(rhs - lhs, kMaxSplits);
}

/// Ranges lose the link between `min(a, b)` and `a`, so where they fail, the
/// most complex atom is replaced by each value that it may take.
bool Facts::provesNonNegative(const Expr &expr, int splits) const {
  Range range = getRange(expr);
  if (range.min >= 0 || range.max < 0 || splits == 0)
    return range.min >= 0;
  for (const Term &term : llvm::reverse(expr.getTerms())) {
    if (term.factors.size() != 1)
      continue;
    const Atom &atom = *term.factors.front();
    Expr coefficient(term.coefficient);
    Expr rest = expr - Expr(std::vector{term});
    auto holdsFor = [&](const Expr &value) {
      return provesNonNegative(rest + coefficient * value, splits - 1);
    };
    if (atom.kind == Kind::Min || atom.kind == Kind::Max)
      return (atom.kind == Kind::Max) == (term.coefficient > 0)
                 ? llvm::any_of(atom.operands, holdsFor)
                 : llvm::all_of(atom.operands, holdsFor);
    if (atom.kind == Kind::FloorDiv && atom.operands[1].isConstant()) {
      // The quotient times the divisor is in (dividend - divisor, dividend].
      const Expr &divisor = atom.operands[1];
      Expr slack = term.coefficient > 0 ? divisor - 1 : 0;
      return provesNonNegative(rest * divisor + divisor - 1 +
                                   coefficient * (atom.operands[0] - slack),
                               splits - 1);
    }
  }
  return false;
}

bool Facts::provesDifferent(const Expr &lhs, const Expr &rhs) const {
  Expr difference = lhs - rhs;
  if (difference.isConstant())
    return difference != 0;
  Affine affine(difference);
  return affine.offset % affine.scale != 0 || provesLessEqual(lhs + 1, rhs) ||
         provesLessEqual(rhs + 1, lhs);
}

Expr Facts::simplify(const AtomRef &atom) const {
  Expr result(atom);
  if (atom->kind != Kind::Symbol && !replacements.contains(result))
    result = apply(atom->kind, llvm::map_to_vector<3>(atom->operands,
                                                      [&](const Expr &expr) {
                                                        return simplify(expr);
                                                      }));
  if (auto found = replacements.find(result); found != replacements.end())
    result = found->second;
  Range range = getRange(result);
  return range.min == range.max ? Expr(range.min) : result;
}

Expr Facts::simplify(const Expr &expr) const {
  if (expr.isConstant())
    return expr;
  std::vector<Term> terms;
  for (const Term &term : expr.getTerms()) {
    Expr value(term.coefficient);
    for (const AtomRef &factor : term.factors)
      value = value * simplify(factor);
    llvm::append_range(terms, value.getTerms());
  }
  return Expr(std::move(terms));
}

bool Facts::implies(const Expr &premise, const Expr &conclusion) const {
  if (simplify(premise) == 0)
    return true;
  Facts hypothesis = *this;
  hypothesis.assume(premise);
  return hypothesis.simplify(conclusion) == 1;
}

void Facts::assume(const Expr &condition) { assumeEqual(condition, 1); }

void Facts::assumeNonNegative(const Expr &unsimplified) {
  Expr expr = simplify(unsimplified);
  if (expr.isConstant())
    return;
  Affine affine(expr);
  Range range = getRange(affine.core);
  if (affine.scale > 0)
    range.min =
        std::max(range.min, llvm::ceilDiv(-affine.offset, affine.scale));
  else
    range.max =
        std::min(range.max, llvm::floorDiv(affine.offset, -affine.scale));
  // Code that a contradiction guards never runs, so nothing need be learnt.
  if (range.min <= range.max)
    bounds.insert_or_assign(affine.core, range);
}

void Facts::assumeEqual(const Expr &lhs, const Expr &rhs) {
  Expr difference = simplify(lhs - rhs);
  if (difference.isConstant())
    return;
  // Solving for the last atom keeps the simplest and oldest ones.
  for (const Term &term : llvm::reverse(difference.getTerms())) {
    if (term.factors.size() != 1)
      continue;
    const AtomRef &atom = term.factors.front();
    std::optional<Expr> value = divideExactly(
        Expr(std::vector{term}) - difference, Expr(term.coefficient));
    if (!value || value->mentions(*atom))
      continue;
    assumeAboutOperands(*atom, *value);
    replace(atom, simplify(*value));
    return;
  }
  assumeNonNegative(difference);
  assumeNonNegative(-difference);
}

void Facts::assumeAboutOperands(const Atom &atom, const Expr &value) {
  if (atom.operands.size() != 2)
    return;
  const Expr &lhs = atom.operands[0], &rhs = atom.operands[1];
  if (atom.kind == Kind::Equal && value == 1) {
    assumeEqual(lhs, rhs);
  } else if (atom.kind == Kind::LessEqual && value.isConstant()) {
    assumeNonNegative(value == 1 ? rhs - lhs : lhs - rhs - 1);
  } else if (atom.kind == Kind::Broadcast && value == 1) {
    assumeEqual(lhs, 1);
    assumeEqual(rhs, 1);
  } else if (atom.kind == Kind::FloorDiv && value.isConstant()) {
    assumeNonNegative(lhs - value * rhs);
    assumeNonNegative(value * rhs + rhs - 1 - lhs);
  } else if (atom.kind == Kind::Min || atom.kind == Kind::Max) {
    int64_t sign = atom.kind == Kind::Min ? 1 : -1;
    for (const auto &[operand, other] :
         {std::pair(lhs, rhs), std::pair(rhs, lhs)}) {
      if (provesLessEqual(sign * operand, sign * value) ||
          provesDifferent(other, value))
        assumeEqual(operand, value);
      else
        assumeNonNegative(sign * (operand - value));
    }
  }
}

void Facts::replace(const AtomRef &atom, const Expr &value) {
  if (value.mentions(*atom))
    return;
  Range range = getRange(Expr(atom));
  assumeNonNegative(value - Expr(range.min));
  assumeNonNegative(Expr(range.max) - value);
  replacements.insert_or_assign(Expr(atom), value);
  for (auto &[key, replacement] : replacements)
    replacement = simplify(replacement);
}

} // namespace tercet::symbolic
