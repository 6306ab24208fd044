#ifndef TERCET_BACKENDS_CPU_CODEGEN_KEYTESTS_H
#define TERCET_BACKENDS_CPU_CODEGEN_KEYTESTS_H

#include "backends/cpu/codegen/MatmulScope.h"

namespace tercet::cpu {

/// A mask that depends on a key only by comparing its position with bounds, as
/// causal masks, windows and lengths do. Each such test changes at most once
/// along a row, so the two ends of a block of keys show whether the mask treats
/// all of them alike.
class KeyTests {
public:
  /// `scores` has an epilogue, in which `key` is the loop over keys.
  static std::optional<KeyTests> match(Stage scores, unsigned key);

  /// Whether each test comes out the same for all of `keys`, in `row`.
  mlir::Value areSteady(MatmulScope &product, Point row, Range keys) const;

private:
  mlir::Block *body = nullptr;
  /// Of each comparison, the operand that moves with the key.
  llvm::SmallVector<mlir::OpOperand *> tests;
};

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_KEYTESTS_H
