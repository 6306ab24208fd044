// Integer expressions over run-time sizes, in a canonical form.
//
// An expression is a polynomial over atoms: symbols, and operations such as
// `min` that a polynomial cannot express. Coefficients have arbitrary
// precision, so the algebra never wraps; whoever turns an expression into
// 64-bit arithmetic checks that it fits. Truth values are 0 and 1.
//
// `a == b` compares forms: true proves that the two are equal, and false proves
// nothing. `equal(a, b)` is the run-time condition.

#ifndef TERCET_COMPILER_FRONTEND_SYMBOLIC_EXPR_H
#define TERCET_COMPILER_FRONTEND_SYMBOLIC_EXPR_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DynamicAPInt.h"
#include "llvm/ADT/SmallVector.h"

#include <compare>
#include <memory>
#include <optional>
#include <vector>

namespace tercet::symbolic {

using Integer = llvm::DynamicAPInt;

/// Both ends are included.
struct Range {
  Integer min, max;

  static Range ofInt64() { return {Integer(INT64_MIN), Integer(INT64_MAX)}; }
  static Range ofSize() { return {Integer(0), Integer(INT64_MAX)}; }
  bool contains(const Range &other) const {
    return min <= other.min && other.max <= max;
  }
};

struct Atom;
using AtomRef = std::shared_ptr<const Atom>;

struct Term {
  Integer coefficient;
  /// Sorted, with simpler atoms and older symbols first.
  llvm::SmallVector<AtomRef, 2> factors;
};

class Expr {
public:
  Expr(int64_t value = 0) : Expr(Integer(value)) {}
  explicit Expr(const Integer &value);
  explicit Expr(AtomRef atom);
  explicit Expr(std::vector<Term> unsorted);

  /// Symbols with the same `id` are the same value.
  static Expr symbol(unsigned id, Range range = Range::ofSize());

  /// Sorted by their factors, so a constant term is first. None is zero.
  llvm::ArrayRef<Term> getTerms() const { return *terms; }
  Integer getConstantTerm() const;
  bool isConstant() const;
  /// The value, if it is a constant that fits.
  std::optional<int64_t> getInt64() const;
  /// The atom, if the expression is nothing more.
  const Atom *getAtom() const;
  bool mentions(const Atom &atom) const;
  /// The size of the expression written as a tree, which bounds the time that
  /// any walk of it takes.
  uint64_t getWeight() const;

  friend std::strong_ordering operator<=>(const Expr &lhs, const Expr &rhs);
  friend bool operator==(const Expr &lhs, const Expr &rhs) {
    return std::is_eq(lhs <=> rhs);
  }

private:
  std::shared_ptr<const std::vector<Term>> terms;
};

struct Atom {
  enum class Kind : uint8_t {
    Symbol,
    /// A product too large to multiply out.
    Product,
    FloorDiv,
    Min,
    Max,
    Broadcast,
    Equal,
    LessEqual,
    Select,
  };

  Kind kind;
  unsigned symbol = 0;
  llvm::SmallVector<Expr, 3> operands;
  /// What was known when the atom was made. No part of its identity.
  Range range;
  uint64_t weight = 1;
};

Expr operator+(const Expr &lhs, const Expr &rhs);
Expr operator-(const Expr &lhs, const Expr &rhs);
Expr operator-(const Expr &operand);
Expr operator*(const Expr &lhs, const Expr &rhs);
Expr product(llvm::ArrayRef<Expr> factors);

/// The polynomial that gives `dividend` when multiplied by `divisor`, if any.
std::optional<Expr> divideExactly(const Expr &dividend, const Expr &divisor);

/// `divisor` must be positive.
Expr floorDiv(const Expr &dividend, const Expr &divisor);
Expr ceilDiv(const Expr &dividend, const Expr &divisor);
Expr min(const Expr &lhs, const Expr &rhs);
Expr max(const Expr &lhs, const Expr &rhs);
/// The common size of two sizes, which must be equal unless one is 1.
Expr broadcast(const Expr &lhs, const Expr &rhs);

Expr equal(const Expr &lhs, const Expr &rhs);
Expr lessEqual(const Expr &lhs, const Expr &rhs);
Expr select(const Expr &condition, const Expr &ifTrue, const Expr &ifFalse);
inline Expr negation(const Expr &condition) { return 1 - condition; }
inline Expr both(const Expr &lhs, const Expr &rhs) { return min(lhs, rhs); }
inline Expr either(const Expr &lhs, const Expr &rhs) { return max(lhs, rhs); }
inline Expr less(const Expr &lhs, const Expr &rhs) {
  return negation(lessEqual(rhs, lhs));
}
inline Expr between(const Expr &low, const Expr &value, const Expr &high) {
  return both(lessEqual(low, value), lessEqual(value, high));
}

} // namespace tercet::symbolic

#endif // TERCET_COMPILER_FRONTEND_SYMBOLIC_EXPR_H
