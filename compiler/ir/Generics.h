// The kinds of `linalg.generic` that fusion and code generation tell apart.

#ifndef TERCET_COMPILER_IR_GENERICS_H
#define TERCET_COMPILER_IR_GENERICS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <optional>

namespace tercet {

/// Every result is indexed by exactly the parallel loops, so each point of
/// those loops owns one element of each result. Other ops write some elements
/// twice or never, and have to run in order on top of their initial values.
bool isRegular(mlir::linalg::GenericOp op);

/// Regular, with no reduction loop.
bool isElementwise(mlir::linalg::GenericOp op);

/// The operand that a result of a generic or of `tensor.insert_slice` has to
/// update in place, or null.
mlir::OpOperand *getUpdatedOperand(mlir::OpResult result);

/// Only moves its one input: a transpose or a broadcast.
bool isCopy(mlir::linalg::GenericOp op);

/// The scalar that every element of `tensor` is set to, or null.
mlir::Value getFillValue(mlir::Value tensor);

/// How far one step of each loop moves `expr`, or nothing if it divides.
std::optional<llvm::SmallVector<int64_t>> getCoefficients(mlir::AffineExpr expr,
                                                          unsigned loops);

/// `expr` stays the same while `loop` runs through a block of this size. That
/// is 0 if it never changes, so that sizes combine by their common divisor.
int64_t getBlockSize(mlir::AffineExpr expr, unsigned loop);

/// The last dimension that `loop` indexes, or -1.
int64_t findPosition(mlir::AffineMap map, unsigned loop);

/// Orders `loops` from the outermost to the innermost of the tensor that `map`
/// indexes.
void sortAsStored(llvm::MutableArrayRef<unsigned> loops, mlir::AffineMap map);

/// The trip count of `loop`, if the type of any operand gives it.
std::optional<int64_t> getStaticSize(mlir::linalg::GenericOp op, unsigned loop);

/// `result += f(some inputs) * g(others)` over any linear indexing: matmuls in
/// every layout and convolutions, scaled or not. `f` and `g` are elementwise.
struct Contraction {
  struct Factor {
    mlir::AffineMap getIndexingMap() const;
    /// The argument of the body for `operand`.
    mlir::Value getElement() const;
    /// The elements are multiplied as they are.
    bool isPlain() const { return value == getElement(); }
    /// `getBlockSize` for all the parameters together.
    int64_t getBlockSize(unsigned loop) const;

    /// The elements, indexed linearly by every loop that the factor uses.
    mlir::OpOperand *operand = nullptr;
    /// Scales, zero points and whatever else it is computed from.
    llvm::SmallVector<mlir::OpOperand *> parameters;
    /// The factor, in the body.
    mlir::Value value;
    /// The parallel loops that index this factor and not the other.
    llvm::SmallVector<unsigned> ownLoops;
  };
  /// In a grouped contraction, each row is multiplied by the one matrix that it
  /// chooses, as a token is by its expert's. The generic has a last loop over
  /// all the matrices, and a term is nothing unless that is the chosen one:
  ///
  ///   C[row, n] += min(ids[row], G - 1) == g ? A[row, k] * B[g, k, n] : -0
  ///
  /// Kernels run no such loop. Rows that lie together and choose alike are a
  /// group, and share one reading of their matrix.
  struct Groups {
    /// The factor that has the matrices, and one loop of its own.
    int side;
    /// It is in none of the lists below.
    unsigned loop;
    /// The matrix that a row chooses, in the body.
    mlir::Value chosen;
  };

  mlir::Type getSumType() const { return addition->getResult(0).getType(); }

  std::array<Factor, 2> factors;
  /// The parallel loops that are neither factor's own.
  llvm::SmallVector<unsigned> batch;
  /// The loops that are summed over.
  llvm::SmallVector<unsigned> depth;
  /// The op of the body that adds a product to the sum.
  mlir::Operation *addition = nullptr;
  std::optional<Groups> groups;
};

/// Matches only where an element of one factor meets many of the other, which
/// is what a tile can exploit; a dot product per result is a plain reduction.
std::optional<Contraction> matchContraction(mlir::linalg::GenericOp op);

} // namespace tercet

#endif // TERCET_COMPILER_IR_GENERICS_H
