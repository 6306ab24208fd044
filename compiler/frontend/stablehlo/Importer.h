// Walks regions, handing each op to its lowering.

#ifndef TERCET_COMPILER_FRONTEND_STABLEHLO_IMPORTER_H
#define TERCET_COMPILER_FRONTEND_STABLEHLO_IMPORTER_H

#include "compiler/frontend/stablehlo/Instruction.h"

#include "llvm/ADT/DenseSet.h"

namespace tercet::frontend::stablehlo {

class Importer {
public:
  Importer(Builder &builder, bool isFromJax)
      : isFromJax(isFromJax), builder(builder) {}

  /// Checks what can be checked op by op, and reports every op that has no
  /// lowering. It comes before all else.
  mlir::LogicalResult survey(mlir::Region &region);
  /// Lowers a region's block at the builder's insertion point.
  mlir::FailureOr<Tensors> lower(mlir::Region &region,
                                 llvm::ArrayRef<Tensor> arguments);
  /// A value that has been lowered, or a constant.
  std::optional<Tensor> find(mlir::Value value) const;
  /// Whether it goes into the size of a tensor.
  bool isSize(mlir::Value value) const { return sizes.contains(value); }

  const bool isFromJax;

private:
  mlir::LogicalResult lower(mlir::Operation *op);
  void markAsSize(mlir::Value value);

  Builder &builder;
  llvm::DenseMap<mlir::Value, Tensor> values;
  llvm::DenseSet<mlir::Value> sizes;
};

/// What a region of one block gives.
mlir::ValueRange getReturned(mlir::Region &region);

} // namespace tercet::frontend::stablehlo

#endif // TERCET_COMPILER_FRONTEND_STABLEHLO_IMPORTER_H
