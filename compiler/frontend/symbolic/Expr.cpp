#include "compiler/frontend/symbolic/Expr.h"

#include "compiler/frontend/symbolic/Facts.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>

namespace tercet::symbolic {
namespace {

/// Multiplying sums out grows exponentially, so it stops here.
constexpr uint64_t kMaxProductWeight = 4096;

template <typename Sequence, typename Compare>
std::strong_ordering compareEach(const Sequence &lhs, const Sequence &rhs,
                                 Compare compare) {
  return std::lexicographical_compare_three_way(
      lhs.begin(), lhs.end(), rhs.begin(), rhs.end(), compare);
}

std::strong_ordering compareAtoms(const Atom &lhs, const Atom &rhs) {
  if (&lhs == &rhs)
    return std::strong_ordering::equal;
  auto order = std::tie(lhs.weight, lhs.kind, lhs.symbol) <=>
               std::tie(rhs.weight, rhs.kind, rhs.symbol);
  return std::is_neq(order) ? order
                            : compareEach(lhs.operands, rhs.operands,
                                          std::compare_three_way());
}

bool precedes(const AtomRef &lhs, const AtomRef &rhs) {
  return std::is_lt(compareAtoms(*lhs, *rhs));
}

/// A graded order, which multiplication preserves. Long division needs that.
std::strong_ordering compareFactors(const Term &lhs, const Term &rhs) {
  if (lhs.factors.size() != rhs.factors.size())
    return lhs.factors.size() <=> rhs.factors.size();
  return compareEach(
      lhs.factors, rhs.factors,
      [](const AtomRef &a, const AtomRef &b) { return compareAtoms(*a, *b); });
}

std::optional<Term> divideTerm(const Term &dividend, const Term &divisor) {
  if (dividend.coefficient % divisor.coefficient != 0 ||
      !std::ranges::includes(dividend.factors, divisor.factors, precedes))
    return std::nullopt;
  Term quotient{dividend.coefficient / divisor.coefficient, {}};
  std::set_difference(dividend.factors.begin(), dividend.factors.end(),
                      divisor.factors.begin(), divisor.factors.end(),
                      std::back_inserter(quotient.factors), precedes);
  return quotient;
}

} // namespace

Expr::Expr(const Integer &value) : Expr(std::vector{Term{value, {}}}) {}

Expr::Expr(AtomRef atom)
    : Expr(std::vector{Term{Integer(1), {std::move(atom)}}}) {}

Expr::Expr(std::vector<Term> unsorted) {
  for (Term &term : unsorted)
    llvm::sort(term.factors, precedes);
  llvm::sort(unsorted, [](const Term &lhs, const Term &rhs) {
    return std::is_lt(compareFactors(lhs, rhs));
  });
  std::vector<Term> merged;
  for (Term &term : unsorted) {
    if (!merged.empty() && std::is_eq(compareFactors(merged.back(), term)))
      merged.back().coefficient += term.coefficient;
    else
      merged.push_back(std::move(term));
  }
  std::erase_if(merged, [](const Term &term) { return term.coefficient == 0; });
  terms = std::make_shared<std::vector<Term>>(std::move(merged));
}

Expr Expr::symbol(unsigned id, Range range) {
  return Expr(std::make_shared<Atom>(
      Atom{Atom::Kind::Symbol, id, {}, std::move(range)}));
}

Integer Expr::getConstantTerm() const {
  return !terms->empty() && terms->front().factors.empty()
             ? terms->front().coefficient
             : Integer(0);
}

bool Expr::isConstant() const {
  return terms->empty() || terms->back().factors.empty();
}

std::optional<int64_t> Expr::getInt64() const {
  Integer value = getConstantTerm();
  if (!isConstant() || !Range::ofInt64().contains({value, value}))
    return std::nullopt;
  return static_cast<int64_t>(value);
}

const Atom *Expr::getAtom() const {
  if (terms->size() != 1)
    return nullptr;
  const Term &term = terms->front();
  return term.coefficient == 1 && term.factors.size() == 1
             ? term.factors.front().get()
             : nullptr;
}

bool Expr::mentions(const Atom &atom) const {
  for (const Term &term : *terms)
    for (const AtomRef &factor : term.factors)
      if (std::is_eq(compareAtoms(*factor, atom)) ||
          llvm::any_of(factor->operands, [&](const Expr &operand) {
            return operand.mentions(atom);
          }))
        return true;
  return false;
}

uint64_t Expr::getWeight() const {
  uint64_t weight = terms->size();
  for (const Term &term : *terms)
    for (const AtomRef &factor : term.factors)
      weight = llvm::SaturatingAdd(weight, factor->weight);
  return weight;
}

std::strong_ordering operator<=>(const Expr &lhs, const Expr &rhs) {
  if (lhs.terms == rhs.terms)
    return std::strong_ordering::equal;
  return compareEach(*lhs.terms, *rhs.terms, [](const Term &a, const Term &b) {
    std::strong_ordering order = compareFactors(a, b);
    if (std::is_neq(order) || a.coefficient == b.coefficient)
      return order;
    return a.coefficient < b.coefficient ? std::strong_ordering::less
                                         : std::strong_ordering::greater;
  });
}

Expr operator+(const Expr &lhs, const Expr &rhs) {
  std::vector<Term> terms = lhs.getTerms();
  llvm::append_range(terms, rhs.getTerms());
  return Expr(std::move(terms));
}

Expr operator-(const Expr &lhs, const Expr &rhs) { return lhs + -rhs; }

Expr operator-(const Expr &operand) { return operand * -1; }

Expr operator*(const Expr &lhs, const Expr &rhs) {
  if (!lhs.isConstant() && !rhs.isConstant() &&
      llvm::SaturatingMultiply(lhs.getWeight(), rhs.getWeight()) >
          kMaxProductWeight)
    return Facts().apply(Atom::Kind::Product, {lhs, rhs});
  std::vector<Term> terms;
  for (const Term &left : lhs.getTerms()) {
    for (const Term &right : rhs.getTerms()) {
      terms.push_back({left.coefficient * right.coefficient, left.factors});
      llvm::append_range(terms.back().factors, right.factors);
    }
  }
  return Expr(std::move(terms));
}

Expr product(llvm::ArrayRef<Expr> factors) {
  Expr result = 1;
  for (const Expr &factor : factors)
    result = result * factor;
  return result;
}

std::optional<Expr> divideExactly(const Expr &dividend, const Expr &divisor) {
  if (divisor == 0)
    return std::nullopt;
  Expr quotient, remainder = dividend;
  while (remainder != 0) {
    std::optional<Term> term =
        divideTerm(remainder.getTerms().back(), divisor.getTerms().back());
    if (!term)
      return std::nullopt;
    Expr step(std::vector{*term});
    Expr next = remainder - step * divisor;
    // A product that was not multiplied out cancels nothing.
    if (next != 0 && std::is_gteq(compareFactors(next.getTerms().back(),
                                                 remainder.getTerms().back())))
      return std::nullopt;
    quotient = quotient + step;
    remainder = next;
  }
  return quotient;
}

Expr floorDiv(const Expr &dividend, const Expr &divisor) {
  return Facts().apply(Atom::Kind::FloorDiv, {dividend, divisor});
}

Expr ceilDiv(const Expr &dividend, const Expr &divisor) {
  return floorDiv(dividend - 1, divisor) + 1;
}

Expr min(const Expr &lhs, const Expr &rhs) {
  return Facts().apply(Atom::Kind::Min, {lhs, rhs});
}

Expr max(const Expr &lhs, const Expr &rhs) {
  return Facts().apply(Atom::Kind::Max, {lhs, rhs});
}

Expr broadcast(const Expr &lhs, const Expr &rhs) {
  return Facts().apply(Atom::Kind::Broadcast, {lhs, rhs});
}

Expr equal(const Expr &lhs, const Expr &rhs) {
  return Facts().apply(Atom::Kind::Equal, {lhs, rhs});
}

Expr lessEqual(const Expr &lhs, const Expr &rhs) {
  return Facts().apply(Atom::Kind::LessEqual, {lhs, rhs});
}

Expr select(const Expr &condition, const Expr &ifTrue, const Expr &ifFalse) {
  return Facts().apply(Atom::Kind::Select, {condition, ifTrue, ifFalse});
}

} // namespace tercet::symbolic
