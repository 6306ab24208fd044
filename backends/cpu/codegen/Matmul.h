#ifndef TERCET_BACKENDS_CPU_CODEGEN_MATMUL_H
#define TERCET_BACKENDS_CPU_CODEGEN_MATMUL_H

#include "backends/cpu/codegen/Target.h"
#include "compiler/codegen/Stage.h"
#include "compiler/ir/Generics.h"

namespace tercet::cpu {

using Factor = Contraction::Factor;

/// A contraction seen as `C[batch, m, n] += A[batch, m, k] * B[batch, k, n]`,
/// where each of batch, m and k stands for several loops. A convolution is the
/// case in which m and k together pick an element of the image.
struct Matmul {
  /// How B is laid out when compiling (WeightLayout.h).
  enum class Layout : uint8_t {
    /// It is not, being no weight.
    AsGiven,
    /// As the strips multiply it.
    Panels,
    /// Still encoded, for decoding a row of a panel at a time.
    Words,
    /// For dot products of small integers.
    Dots,
  };

  /// Nothing if the general path suits the stage better.
  static std::optional<Matmul> match(mlir::func::FuncOp kernel, Stage stage,
                                     const Target &target, bool mayPackWeights);

  /// The longest span of k that divides `limit`, and throughout which the
  /// parameters of `factor` are the same. Only for a B that is laid out.
  int64_t getSpan(const Factor &factor, int64_t limit = kMaxSpan) const;
  static constexpr int64_t kMaxSpan = 32;
  /// Encoded weights are read this many values of k at a time.
  static constexpr int64_t kStep = 8;

  Stage stage;
  Factor a;
  Factor b;
  llvm::SmallVector<unsigned> batch;
  llvm::SmallVector<unsigned> m;
  unsigned n = 0;
  /// In the order in which A is stored.
  llvm::SmallVector<unsigned> k;
  Layout layout = Layout::AsGiven;
  /// For Dots: the width of the integers that are multiplied, 8 or 16.
  int64_t dotBits = 0;
  /// The parameters of B that are laid out in panels too.
  llvm::SmallVector<mlir::OpOperand *> packedParameters;
};

/// The last dimension that `loop` indexes, or -1.
int64_t findPosition(mlir::AffineMap map, unsigned loop);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_MATMUL_H
