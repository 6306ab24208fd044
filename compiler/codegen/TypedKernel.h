#ifndef TERCET_COMPILER_CODEGEN_TYPEDKERNEL_H
#define TERCET_COMPILER_CODEGEN_TYPEDKERNEL_H

#include "compiler/codegen/Stage.h"
#include "compiler/ir/KernelOps.h"

namespace tercet {

/// Generics that run as one loop nest, or row by row.
struct Fusion {
  mlir::Value getResult() const {
    return stages.back().getLast()->getResult(0);
  }

  /// One, unless they are rows.
  llvm::SmallVector<Stage> stages;
  /// As in `tercet.rows`.
  std::optional<unsigned> rowRank;
  /// Set for a `tercet.contraction`.
  std::optional<Contraction> contraction;
};

/// The parts of a `tercet.attention`.
struct Attention {
  Fusion scores, softmax, output;
  AttentionProduct scoreProduct, outputProduct;
  /// The op's flags, as in `causal+window`, or `unknown`.
  std::string mask;
  /// Of the keys or the values, which are to be computed where they are read.
  llvm::SmallVector<mlir::linalg::GenericOp, 2> gathers;
};

/// What a kernel computes. Exactly one of these is set.
struct KernelPart {
  ScatterOp scatter;
  std::optional<Attention> attention;
  std::optional<Fusion> fusion;
};

/// A back end's own copy of a kernel (ir/Kernel.h). In it, every op of
/// KernelOps.td has given way to its generics, so that `KernelScope` can
/// evaluate them, and the fields say what those ops did.
struct TypedKernel : KernelPart {
  explicit TypedKernel(mlir::func::FuncOp original);

  mlir::OwningOpRef<mlir::func::FuncOp> function;
  /// Of a compound kernel, which sets no other field.
  std::vector<KernelPart> parts;
};

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_TYPEDKERNEL_H
