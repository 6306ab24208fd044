#ifndef TERCET_COMPILER_FRONTEND_MLIR_TOSABUILDER_H
#define TERCET_COMPILER_FRONTEND_MLIR_TOSABUILDER_H

#include "compiler/ir/Index.h"

#include "mlir/IR/PatternMatch.h"

namespace tercet {

/// Builds what replaces one TOSA op, whose sizes may all be dynamic.
class TosaBuilder {
public:
  using Body = llvm::function_ref<Values(mlir::ValueRange)>;

  /// Whether the op's tensors all have a rank, and elements of no signedness.
  static bool suits(mlir::Operation *op);

  TosaBuilder(mlir::Operation *op, mlir::PatternRewriter &rewriter)
      : b(op->getLoc(), rewriter), op(op), rewriter(rewriter) {}

  llvm::SmallVector<Index> getSizes(mlir::Value tensor);
  /// The one element of a tensor such as a zero point.
  mlir::Value getScalar(mlir::Value tensor);
  /// A signed integer or a float, as another of its kind.
  mlir::Value convert(mlir::Value scalar, mlir::Type type);
  mlir::Value getZero(mlir::Type type);
  /// The index of a loop, within a body.
  Index getIndex(unsigned loop);

  void require(mlir::Value condition, const llvm::Twine &message,
               llvm::ArrayRef<Index> values);

  mlir::Value makeEmpty(llvm::ArrayRef<Index> sizes, mlir::Type element);
  mlir::Value fill(llvm::ArrayRef<Index> sizes, mlir::Value scalar);
  /// A tensor whose elements `element` builds from their indices.
  mlir::Value
  generate(llvm::ArrayRef<Index> sizes, mlir::Type type,
           llvm::function_ref<mlir::Value(llvm::ArrayRef<Index>)> element);
  mlir::Value extract(mlir::Value tensor, llvm::ArrayRef<Index> indices);

  /// A `linalg.generic` with a list of indices for each input, and a last one
  /// for all of `starts`. It reduces the loops that the last list lacks.
  Values
  makeGeneric(mlir::ValueRange inputs, mlir::ValueRange starts,
              llvm::ArrayRef<llvm::SmallVector<mlir::AffineExpr>> indices,
              Body body);
  /// `count` loops from `first`.
  llvm::SmallVector<mlir::AffineExpr> getLoops(unsigned first, unsigned count);

  /// Replaces the op. The call fails unless `result` has the declared sizes.
  mlir::LogicalResult finish(mlir::Value result);

  Builder b;

private:
  mlir::Operation *op;
  mlir::PatternRewriter &rewriter;
};

/// The running maximum or minimum of TOSA's reductions and pools.
struct Extremum {
  /// What changes no element that it is combined with. With `ignoresNaN` that
  /// is NaN, and otherwise an infinity if the type has one.
  mlir::Value getStart(Builder &b, mlir::Type type) const;
  mlir::Value combine(Builder &b, mlir::Value x, mlir::Value y) const;

  bool isMaximum;
  bool ignoresNaN;
};

} // namespace tercet

#endif // TERCET_COMPILER_FRONTEND_MLIR_TOSABUILDER_H
