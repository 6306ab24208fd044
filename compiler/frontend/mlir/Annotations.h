#ifndef TERCET_COMPILER_FRONTEND_MLIR_ANNOTATIONS_H
#define TERCET_COMPILER_FRONTEND_MLIR_ANNOTATIONS_H

#include "compiler/ir/Placement.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tercet {

/// A logical device's number, if the attribute is one.
std::optional<int64_t> readDevice(mlir::Attribute attribute);

/// From `tercet.shard` and `tercet.device`, which may be null. It has `limit`
/// counts, of which those that are not given are 1.
mlir::FailureOr<Sharding>
readSharding(llvm::function_ref<mlir::InFlightDiagnostic()> error,
             mlir::Attribute shard, mlir::Attribute devices, size_t limit);

/// Turns `tercet.device` and `tercet.shard` on ops into pins and grids.
mlir::LogicalResult readAnnotations(mlir::func::FuncOp entry);

} // namespace tercet

#endif // TERCET_COMPILER_FRONTEND_MLIR_ANNOTATIONS_H
