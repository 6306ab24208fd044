#ifndef TERCET_COMPILER_CODEGEN_KEYTESTS_H
#define TERCET_COMPILER_CODEGEN_KEYTESTS_H

#include "compiler/codegen/Stage.h"

namespace tercet {

/// A mask that depends on a key only by comparing its position with bounds, as
/// causal masks, windows and lengths do. Each such test changes at most once
/// along a row, so the two ends of a block of keys show whether the mask treats
/// all of them alike.
class KeyTests {
public:
  /// `scores` has an epilogue, in which `key` is the loop over keys.
  static std::optional<KeyTests> match(Stage scores, unsigned key);

  /// Whether each test comes out the same for the keys from `begin` to `end`,
  /// in `row`.
  mlir::Value areSteady(KernelScope &scope, llvm::SmallVector<Lanes> row,
                        Index begin, Index end) const;

private:
  mlir::Block *body = nullptr;
  unsigned keyLoop = 0;
  /// Of each comparison, the operand that moves with the key.
  llvm::SmallVector<mlir::OpOperand *> tests;
};

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_KEYTESTS_H
