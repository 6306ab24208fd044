#ifndef TERCET_COMPILER_CODEGEN_GPU_WIDENING_H
#define TERCET_COMPILER_CODEGEN_GPU_WIDENING_H

#include "compiler/codegen/gpu/Launcher.h"

namespace tercet::gpu {

/// Decides whether each thread takes several consecutive points of a loop, so
/// that its accesses are up to 128 bits wide. That needs the loop's size and
/// the strides of other dimensions to be multiples of the width. Where a
/// dynamic one decides, there is a wide and a narrow version.
///
/// Nothing here claims an alignment. In the wide version those sizes are
/// rounded down, which changes none, and lets the analysis prove it.
class Widening {
public:
  explicit Widening(Launcher &launcher, int64_t most = 16);

  /// These take what must outlive this.
  void add(StageShape &shape, unsigned loop);
  /// Likewise, where only `operands` need wide accesses.
  void add(StageShape &shape, unsigned loop,
           llvm::ArrayRef<mlir::OpOperand *> operands);
  /// A tensor whose last dimension the lanes run along.
  void add(TensorView &view);
  void require(Index &multiple);

  /// Builds the host's test, once all has been added.
  void decide();
  /// Builds the versions, on the host or in a body.
  void forVersions(llvm::function_ref<void(int64_t width)> body);
  /// Likewise, for versions that give values.
  Values forVersions(mlir::TypeRange types,
                     llvm::function_ref<Values(int64_t width)> body);

private:
  void addGatheredRows(KernelScope &scope, mlir::linalg::GenericOp op,
                       unsigned loop);
  void limitWidth(const TensorView &view);

  Builder &b;
  int64_t width;
  bool isWorthIt = false;
  llvm::SetVector<Index *> multiples;
  llvm::SmallVector<Index> rounded;
  mlir::Value isWide;
};

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_WIDENING_H
