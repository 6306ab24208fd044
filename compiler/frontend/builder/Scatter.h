#ifndef TERCET_COMPILER_FRONTEND_BUILDER_SCATTER_H
#define TERCET_COMPILER_FRONTEND_BUILDER_SCATTER_H

#include "compiler/frontend/builder/Builder.h"

namespace tercet::frontend {

/// The operands and attributes of `tercet.scatter` (ir/ScatterOps.td).
struct Scatter {
  using Dims = llvm::SmallVector<int64_t>;
  /// Gives the new element. Its own ops go to `ir`.
  using Combination = llvm::function_ref<Scalar(
      mlir::ImplicitLocOpBuilder &ir, const Scalar &old, const Scalar &update)>;

  /// With no combination, an update replaces the old element.
  Tensor build(Builder &builder, Combination combination = nullptr) const;

  Tensor data, indices, updates;
  Dims batchDims, indexDims, updateDims;
  bool isUnique = false, dropsOutOfRange = false;
};

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_SCATTER_H
