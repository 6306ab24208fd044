// The indices of a gather that are data, such as a token's expert or a key's
// page.

#ifndef TERCET_COMPILER_GRAPH_LOOKUPS_H
#define TERCET_COMPILER_GRAPH_LOOKUPS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tercet {

/// How the body of a normalised elementwise op computes an index.
class Lookup {
public:
  /// No op of the body has a region.
  Lookup(mlir::linalg::GenericOp op, mlir::Value index);

  /// Whether it depends on a tensor's elements.
  bool isData() const;
  bool dependsOn(unsigned loop) const { return loops[loop]; }
  bool hasStep(mlir::Operation *step) const { return steps.contains(step); }
  /// Whether `tabulate` would fail no check that the op passes. The op checks
  /// nothing if any of its other loops is empty.
  bool canTabulate() const;
  /// A new tensor of i64, with the index for each point of the loops that it
  /// depends on.
  mlir::Value tabulate() const;
  /// How the op's loops index that.
  mlir::AffineMap getMap() const;

private:
  void visit(mlir::Value value);

  mutable mlir::linalg::GenericOp op;
  mlir::Value index;
  llvm::SmallBitVector loops;
  llvm::SetVector<mlir::OpOperand *> inputs;
  /// Each comes after those that it uses.
  llvm::SetVector<mlir::Operation *> steps;
};

/// Gives `op` one more input, and its element in the body.
mlir::Value addInput(mlir::linalg::GenericOp op, mlir::Value tensor,
                     mlir::AffineMap map);

} // namespace tercet

#endif // TERCET_COMPILER_GRAPH_LOOKUPS_H
