// Follows one element of a tensor back to the arithmetic that gives it.

#ifndef TERCET_COMPILER_GRAPH_ELEMENTS_H
#define TERCET_COMPILER_GRAPH_ELEMENTS_H

#include "mlir/IR/AffineExpr.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Value.h"

namespace tercet {

/// One element of a tensor, or a scalar in the body of a generic at one point
/// of its loops. Indices are in terms of dimensions that the caller chooses,
/// and of symbol 0, which stands for any integer that is not known.
struct Element {
  /// The same value, seen through elementwise generics, views and extractions:
  /// the result of a scalar op, or an element of a tensor that is not computed
  /// so.
  Element trace() const;
  /// A scalar operand of the scalar op that gives this.
  Element getOperand(unsigned position) const {
    return Element{value.getDefiningOp()->getOperand(position), at}.trace();
  }

  /// Null unless it is the same constant at every point.
  mlir::Attribute getConstant() const;
  /// Linear functions of the dimensions that an integer is at most, or with
  /// `isUpper` false, at least: the integer itself, or each operand of a
  /// minimum or maximum. None if it depends on `dimension` in a way that is not
  /// known.
  llvm::SmallVector<mlir::AffineExpr> getBounds(unsigned dimension,
                                                bool isUpper) const;

  mlir::Value value;
  /// A tensor's indices, or the loops of the generic that holds the scalar.
  llvm::SmallVector<mlir::AffineExpr> at;
};

} // namespace tercet

#endif // TERCET_COMPILER_GRAPH_ELEMENTS_H
