// The rules that give each operation its canonical form.

#include "compiler/frontend/symbolic/Facts.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

namespace tercet::symbolic {

using Kind = Atom::Kind;

Expr Facts::apply(Kind kind, llvm::SmallVector<Expr, 3> operands) const {
  if (llvm::is_contained(
          {Kind::Product, Kind::Min, Kind::Max, Kind::Broadcast, Kind::Equal},
          kind))
    llvm::sort(operands);
  if (std::optional<Expr> folded = fold(kind, operands))
    return *folded;
  Range range = getRange(kind, operands);
  if (range.min == range.max)
    return Expr(range.min);
  uint64_t weight = 1;
  for (const Expr &operand : operands)
    weight = llvm::SaturatingAdd(weight, operand.getWeight());
  return Expr(std::make_shared<Atom>(
      Atom{kind, 0, std::move(operands), std::move(range), weight}));
}

std::optional<Expr> Facts::fold(Kind kind,
                                llvm::ArrayRef<Expr> operands) const {
  const Expr &lhs = operands[operands.size() - 2], &rhs = operands.back();
  switch (kind) {
  case Kind::Product:
    if (lhs.isConstant() || rhs.isConstant())
      return lhs * rhs;
    break;
  case Kind::FloorDiv:
    return foldFloorDiv(lhs, rhs);
  case Kind::Min:
  case Kind::Max:
    if (provesLessEqual(lhs, rhs))
      return kind == Kind::Min ? lhs : rhs;
    if (provesLessEqual(rhs, lhs))
      return kind == Kind::Min ? rhs : lhs;
    break;
  case Kind::Broadcast:
    for (auto [size, other] : {std::pair(lhs, rhs), std::pair(rhs, lhs)}) {
      const Atom *atom = size.getAtom();
      if (other == 1 || other == size || provesDifferent(size, 1) ||
          (atom && atom->kind == kind &&
           llvm::is_contained(atom->operands, other)))
        return size;
    }
    break;
  case Kind::Equal:
    if (provesDifferent(lhs, rhs))
      return 0;
    if (provesLessEqual(lhs, rhs) && provesLessEqual(rhs, lhs))
      return 1;
    break;
  case Kind::LessEqual:
    if (provesLessEqual(lhs, rhs))
      return 1;
    if (provesLessEqual(rhs + 1, lhs))
      return 0;
    break;
  case Kind::Select:
    if (operands.front().isConstant() || lhs == rhs)
      return operands.front() == 0 ? rhs : lhs;
    break;
  case Kind::Symbol:
    break;
  }
  return std::nullopt;
}

std::optional<Expr> Facts::foldFloorDiv(const Expr &dividend,
                                        const Expr &divisor) const {
  if (std::optional<Expr> quotient = divideExactly(dividend, divisor))
    return quotient;
  Integer by = divisor.getConstantTerm();
  if (!divisor.isConstant() || by <= 0)
    return std::nullopt;

  // Whole multiples of the divisor leave the division.
  Integer offset = dividend.getConstantTerm();
  std::vector<Term> whole{{llvm::floorDiv(offset, by), {}}}, inexact;
  offset = llvm::mod(offset, by);
  Integer common = by;
  for (const Term &term : dividend.getTerms()) {
    if (term.factors.empty())
      continue;
    if (term.coefficient % by == 0) {
      whole.push_back({term.coefficient / by, term.factors});
    } else {
      inexact.push_back(term);
      common = llvm::gcd(common, llvm::abs(term.coefficient));
    }
  }
  for (Term &term : inexact)
    term.coefficient /= common;
  Expr outside(std::move(whole)), inside(std::move(inexact));
  Expr shift(offset / common), reduced(by / common);

  // Strided layers in a row make one division.
  if (const Atom *inner = inside.getAtom();
      inner && inner->kind == Kind::FloorDiv && inner->operands[1].isConstant())
    return outside + apply(Kind::FloorDiv,
                           {inner->operands[0] + shift * inner->operands[1],
                            reduced * inner->operands[1]});
  if (outside == 0 && common == 1)
    return std::nullopt;
  return outside + apply(Kind::FloorDiv, {inside + shift, reduced});
}

} // namespace tercet::symbolic
