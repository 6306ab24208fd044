// Loops over tensors, which the host program runs.

#ifndef TERCET_COMPILER_FRONTEND_BUILDER_REPEAT_H
#define TERCET_COMPILER_FRONTEND_BUILDER_REPEAT_H

#include "compiler/frontend/builder/Builder.h"

namespace tercet::frontend {

/// What an iteration gives. What the loop gives is alike.
struct Turn {
  /// For the next iteration. Sizes may change, but no type or rank.
  Tensors state;
  /// The loop stacks these along a new first dimension.
  Tensors stacked;
  /// Whether there may be a next.
  Expr proceeds = 1;
};

/// It may be called several times, to find which sizes change.
using Step = llvm::function_ref<mlir::FailureOr<Turn>(const Expr &iteration,
                                                      const Tensors &state)>;

/// Runs at most `count` iterations. `start` stacks nothing.
mlir::FailureOr<Turn> repeat(Builder &builder, const Expr &count,
                             const Turn &start, Step step);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_REPEAT_H
