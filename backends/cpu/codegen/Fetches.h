#ifndef TERCET_BACKENDS_CPU_CODEGEN_FETCHES_H
#define TERCET_BACKENDS_CPU_CODEGEN_FETCHES_H

#include "backends/cpu/codegen/MatmulScope.h"

namespace tercet::cpu {

/// Chooses what a strip's microkernel fetches, beside B.
///
/// An epilogue does little arithmetic, and nor does the conversion of A, so
/// each would wait for memory. With a depth of 64 that is a quarter of a
/// matmul's time.
class Fetches {
public:
  /// `convertsA`: each strip of A is copied before it is multiplied.
  /// `writesAcrossRows` is as `Finisher` has it.
  Fetches(MatmulScope &operands, bool convertsA, bool writesAcrossRows);

  bool isEmpty() const { return !fetchesA && tensors.empty(); }
  /// For the strip of `rows`, which starts at row `inBand` of its band.
  llvm::SmallVector<Microkernel::Fetch, Microkernel::kFetches>
  list(const Point &origin, Range rows, Index inBand, Range panels,
       Range depth);

private:
  /// In bytes.
  Index getStride(mlir::OpOperand &tensor, unsigned loop);
  Index getAddress(mlir::OpOperand &tensor, const Point &point);
  const TensorView &getView(mlir::OpOperand &tensor);

  MatmulScope &operands;
  bool writesAcrossRows;
  bool fetchesA = false;
  /// The result, and the epilogue's inputs that are as large.
  llvm::SmallVector<mlir::OpOperand *> tensors;
};

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_FETCHES_H
