#ifndef TERCET_BACKENDS_CPU_CODEGEN_MATMUL_H
#define TERCET_BACKENDS_CPU_CODEGEN_MATMUL_H

#include "compiler/Backend.h"
#include "compiler/codegen/Stage.h"
#include "compiler/ir/Generics.h"

namespace tercet::cpu {

/// A contraction seen as `C[batch, m, n] += A[batch, m, k] * B[batch, k, n]`,
/// where each of batch, m and k stands for several loops. A convolution is the
/// case in which m and k together pick an element of the image.
struct Matmul {
  /// Nothing if the general path suits the stage better.
  static std::optional<Matmul> match(mlir::func::FuncOp kernel, Stage stage,
                                     bool mayPackWeights);

  /// B as `[batch][n / columns][k][n % columns]`, padded with zeros. Its batch
  /// has only the loops that B uses.
  Packing getPacking(int64_t columns) const;

  Stage stage;
  Contraction::Factor a;
  Contraction::Factor b;
  llvm::SmallVector<unsigned> batch;
  llvm::SmallVector<unsigned> m;
  unsigned n = 0;
  /// In the order in which A is stored.
  llvm::SmallVector<unsigned> k;
  /// B is a weight, and is packed when compiling.
  bool isPrepacked = false;
};

mlir::AffineMap getIndexingMap(const Contraction::Factor &factor);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_MATMUL_H
