#ifndef TERCET_COMPILER_IR_LINK_H
#define TERCET_COMPILER_IR_LINK_H

#include "compiler/ir/Generics.h"

namespace tercet {

/// A contraction of a chain (Kernel.h), as
/// `C[rows, n] += A[rows, k] * B[rows but the last, k, n]`.
struct Link {
  /// The one that makes the rows. `last` is its epilogue, or itself.
  static std::optional<Link> matchFirst(mlir::linalg::GenericOp root,
                                        mlir::linalg::GenericOp last);
  /// The one whose A they are.
  static std::optional<Link> matchSecond(mlir::OpOperand &passed);

  Contraction::Factor a;
  Contraction::Factor b;
  /// In the order of the dimensions of the tensor that is passed.
  llvm::SmallVector<unsigned> rows;
  unsigned n;
  unsigned k;
};

} // namespace tercet

#endif // TERCET_COMPILER_IR_LINK_H
