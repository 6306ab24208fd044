// Connects symbolic sizes with the IR.

#ifndef TERCET_COMPILER_FRONTEND_BUILDER_SIZES_H
#define TERCET_COMPILER_FRONTEND_BUILDER_SIZES_H

#include "compiler/frontend/builder/Tensor.h"
#include "compiler/frontend/symbolic/Facts.h"

#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/IR/OpDefinition.h"

namespace tercet::frontend {

/// Gives each size one SSA value, and keeps the facts that hold at the
/// builder's insertion point because a run-time check precedes it.
class Sizes {
  /// All that is valid only where its IR dominates.
  struct State {
    symbolic::Facts facts;
    std::map<Expr, mlir::Value> values;
    llvm::DenseMap<mlir::Value, Exprs> readTensors;
  };

public:
  /// Forgets, when it ends, what was learnt and built inside a region.
  class Scope {
  public:
    /// The region runs only if `premise` holds.
    Scope(Sizes &sizes, const Expr &premise)
        : sizes(sizes), saved(sizes.state) {
      sizes.state.facts.assume(premise);
    }
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope() { sizes.state = std::move(saved); }

  private:
    Sizes &sizes;
    State saved;
  };

  explicit Sizes(mlir::ImplicitLocOpBuilder &ir) : ir(ir) {}

  /// Makes a symbol for an index value.
  Expr define(mlir::Value value,
              const symbolic::Range &range = symbolic::Range::ofSize());
  /// Symbols are numbered in the order in which they are made.
  unsigned countSymbols() const { return symbols.size(); }
  /// Makes a symbol for each element of a static integer tensor, once.
  Exprs defineElements(mlir::Value tensor, bool isUnsigned);
  /// Makes a symbol for `expr`, about which only its range is known.
  Expr makeOpaque(const Expr &expr);
  /// Simplifies `expr`, and makes it opaque if it has grown too large. Applied
  /// between steps, this keeps the cost of each step bounded.
  Expr settle(const Expr &expr);

  Expr simplify(const Expr &expr) const { return state.facts.simplify(expr); }
  Exprs simplify(llvm::ArrayRef<Expr> exprs) const;
  bool proves(const Expr &condition) const { return simplify(condition) == 1; }
  bool implies(const Expr &premise, const Expr &conclusion) const {
    return state.facts.implies(premise, conclusion);
  }

  /// Gives an index value. Arithmetic that may overflow is checked.
  mlir::Value materialize(const Expr &expr);
  mlir::Value materializeCondition(const Expr &condition);
  llvm::SmallVector<mlir::OpFoldResult> fold(llvm::ArrayRef<Expr> exprs);
  /// Whether materialising met, and reported, a constant past 64 bits.
  bool hasOverflowed() const { return overflowed; }

  /// Makes `condition` a fact: by proof, or else by a run-time check. If it is
  /// provably false, emits the error now. Each `{}` of `message` stands for the
  /// next of `values`.
  mlir::LogicalResult require(const Expr &condition, llvm::StringRef message,
                              llvm::ArrayRef<Expr> values = {});
  /// Likewise, with the message "`what` is ...; expected ...".
  mlir::LogicalResult requireEqual(const Expr &actual, const Expr &expected,
                                   const llvm::Twine &what);
  /// Requires that `count` of `things` divide into groups, and gives the
  /// quotient. From then on `count` is known as a multiple of it.
  mlir::FailureOr<Expr> divide(const Expr &count, const Expr &divisor,
                               llvm::StringRef things);

private:
  mlir::Value build(const Expr &expr);
  mlir::Value buildPolynomial(const Expr &expr);
  mlir::Value buildAtom(const symbolic::Atom &atom);
  mlir::Value buildComparison(const symbolic::Atom &atom);
  mlir::Value buildCondition(const Expr &condition);
  bool mayOverflow(const Expr &expr) const;

  mlir::ImplicitLocOpBuilder &ir;
  llvm::SmallVector<mlir::Value> symbols;
  State state;
  bool overflowed = false;
};

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_SIZES_H
