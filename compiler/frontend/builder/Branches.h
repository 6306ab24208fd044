// What import records about the Ifs of which it keeps only one branch.

#ifndef TERCET_COMPILER_FRONTEND_BUILDER_BRANCHES_H
#define TERCET_COMPILER_FRONTEND_BUILDER_BRANCHES_H

#include "mlir/IR/Location.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SetVector.h"

namespace tercet::frontend {

/// A rank is fixed when compiling, so an If whose branches differ in rank keeps
/// one of them. PyTorch writes such an If for `squeeze(dim)` of a dynamic size.
/// Only the rest of the model can tell which branch is meant, so import is
/// tried with several choices (BranchSearch.h). A node is known by its
/// location.
struct Branches {
  /// The choice: these Ifs keep their else branch, and others their then
  /// branch.
  llvm::DenseSet<mlir::Location> keepElse;

  /// The Ifs that needed a choice before the first node was refused, in order.
  llvm::SetVector<mlir::Location> undecided;
  /// The nodes that have been lowered, which measures how far import came.
  llvm::DenseSet<mlir::Location> lowered;
  /// Whether a branch was left out because it cannot run.
  bool hasDeadBranch = false;
};

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_BRANCHES_H
