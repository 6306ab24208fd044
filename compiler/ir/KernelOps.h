// The parts of the ops of KernelOps.td, and the rules that they keep.

#ifndef TERCET_COMPILER_IR_KERNELOPS_H
#define TERCET_COMPILER_IR_KERNELOPS_H

#include "compiler/ir/Generics.h"
#include "compiler/ir/Ops.h"

namespace tercet {

/// Whether `op` is one of those.
inline bool isKernelOp(mlir::Operation *op) {
  return llvm::isa_and_present<AttentionOp, ContractionOp, ReductionOp, RowsOp>(
      op);
}

/// The generics that `op` holds at any depth, in order.
llvm::SmallVector<mlir::linalg::GenericOp> getGenerics(mlir::Operation *op);

/// Replaces a kernel op with the ops of its region.
void inlineRegion(mlir::Operation *op);

/// Whether `op` keeps the rule of `tercet.rows` in what it writes.
bool writesRows(mlir::linalg::GenericOp op, unsigned rank);
/// Likewise, for the user of a tensor that another of its generics gives.
bool readsRow(mlir::OpOperand &use, unsigned rank);

/// Whether the one reader of `op` can compute the elements that it needs, in
/// vectors.
bool canComputeWhereRead(mlir::linalg::GenericOp op);

/// One of attention's two contractions, as
/// `C[rows, n] += A[rows, k] * B[rows but the last, k, n]`. For the scores, A
/// has the queries and n runs over the keys. For the output, A has the
/// softmax's result and k does.
struct AttentionProduct {
  /// Nothing unless `contraction` has that form, with these loops as its rows.
  static std::optional<AttentionProduct> get(const Contraction &contraction,
                                             llvm::ArrayRef<int64_t> rows);
  /// `last` is the epilogue of `product`, or itself.
  static std::optional<AttentionProduct>
  matchScores(mlir::linalg::GenericOp product, mlir::linalg::GenericOp last);
  /// `shares` is the use of the softmax's result.
  static std::optional<AttentionProduct> matchOutput(mlir::OpOperand &shares);

  Contraction::Factor a;
  Contraction::Factor b;
  /// In the order of the dimensions of the scores.
  llvm::SmallVector<unsigned> rows;
  unsigned n;
  unsigned k;
};

} // namespace tercet

#endif // TERCET_COMPILER_IR_KERNELOPS_H
