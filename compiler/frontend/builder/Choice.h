#ifndef TERCET_COMPILER_FRONTEND_BUILDER_CHOICE_H
#define TERCET_COMPILER_FRONTEND_BUILDER_CHOICE_H

#include "compiler/frontend/builder/Builder.h"

namespace tercet::frontend {

/// A branch, lowered into a block that belongs to no op yet, because the op's
/// result types depend on both branches.
struct Alternative {
  /// While the builder is still in the block.
  void add(Builder &builder, const Tensor &result);

  std::unique_ptr<mlir::Region> region = std::make_unique<mlir::Region>();
  Tensors results;
};

/// Builds an `scf.if` of two branches that agree in types and ranks.
Tensors join(Builder &builder, const Expr &condition, Alternative &whenTrue,
             Alternative &whenFalse);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_CHOICE_H
