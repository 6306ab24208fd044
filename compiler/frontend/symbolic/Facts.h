// What is known about expressions at one point of a program.

#ifndef TERCET_COMPILER_FRONTEND_SYMBOLIC_FACTS_H
#define TERCET_COMPILER_FRONTEND_SYMBOLIC_FACTS_H

#include "compiler/frontend/symbolic/Expr.h"

#include <map>

namespace tercet::symbolic {

/// Equalities and ranges. Divisibility is an equality too: `n == 4 * q` for a
/// new symbol `q`. Every answer is sound, and "no" means "not proved". Copy the
/// object to reason under a hypothesis or inside a branch.
class Facts {
public:
  /// Records that `condition` is true from here on.
  void assume(const Expr &condition);

  /// Rewrites `expr` with all that is known, so that expressions known to be
  /// equal get the same form and decided conditions become 0 or 1.
  Expr simplify(const Expr &expr) const;

  /// Whether `conclusion` is true whenever `premise` is.
  bool implies(const Expr &premise, const Expr &conclusion) const;

  Range getRange(const Expr &expr) const;

  /// Applies an operation, folding it as far as the facts allow.
  Expr apply(Atom::Kind kind, llvm::SmallVector<Expr, 3> operands) const;

private:
  bool provesLessEqual(const Expr &lhs, const Expr &rhs) const;
  bool provesNonNegative(const Expr &expr, int splits) const;
  bool provesDifferent(const Expr &lhs, const Expr &rhs) const;
  std::optional<Expr> fold(Atom::Kind kind,
                           llvm::ArrayRef<Expr> operands) const;
  std::optional<Expr> foldFloorDiv(const Expr &dividend,
                                   const Expr &divisor) const;
  Range getRange(Atom::Kind kind, llvm::ArrayRef<Expr> operands) const;
  Expr simplify(const AtomRef &atom) const;

  void assumeEqual(const Expr &lhs, const Expr &rhs);
  void assumeNonNegative(const Expr &expr);
  void assumeAboutOperands(const Atom &atom, const Expr &value);
  void replace(const AtomRef &atom, const Expr &value);

  /// From an atom to what stands for it. No replacement needs replacing.
  std::map<Expr, Expr> replacements;
  /// Keys have no constant term, no common factor and a positive last term.
  std::map<Expr, Range> bounds;
};

} // namespace tercet::symbolic

#endif // TERCET_COMPILER_FRONTEND_SYMBOLIC_FACTS_H
