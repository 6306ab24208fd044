#ifndef TERCET_BACKENDS_VULKAN_CODEGEN_FLOATS_ROUTINE_H
#define TERCET_BACKENDS_VULKAN_CODEGEN_FLOATS_ROUTINE_H

#include "compiler/ir/Index.h"

namespace tercet::vulkan {

/// Calls the module's function for `name` and these types. On first use, `body`
/// builds it with `b`.
mlir::Value callRoutine(Builder &b, llvm::StringRef name, mlir::Type result,
                        mlir::ValueRange arguments,
                        llvm::function_ref<mlir::Value(mlir::ValueRange)> body);

/// A branch that gives one value.
mlir::Value computeIf(Builder &b, mlir::Value condition,
                      llvm::function_ref<mlir::Value()> compute,
                      mlir::Value otherwise);

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_CODEGEN_FLOATS_ROUTINE_H
