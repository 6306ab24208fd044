#ifndef TERCET_COMPILER_FRONTEND_MLIR_ANNOTATIONS_H
#define TERCET_COMPILER_FRONTEND_MLIR_ANNOTATIONS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tercet {

/// A logical device's number, if the attribute is one.
std::optional<int64_t> readDevice(mlir::Attribute attribute);

/// Turns `tercet.device` and `tercet.shard` on ops into pins and grids.
mlir::LogicalResult readAnnotations(mlir::func::FuncOp entry);

} // namespace tercet

#endif // TERCET_COMPILER_FRONTEND_MLIR_ANNOTATIONS_H
