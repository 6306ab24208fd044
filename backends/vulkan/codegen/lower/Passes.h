#ifndef TERCET_BACKENDS_VULKAN_CODEGEN_LOWER_PASSES_H
#define TERCET_BACKENDS_VULKAN_CODEGEN_LOWER_PASSES_H

#include "compiler/ir/Ops.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace tercet::vulkan {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "backends/vulkan/codegen/lower/Passes.h.inc"

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_CODEGEN_LOWER_PASSES_H
