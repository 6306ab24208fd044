#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_LAYOUTS_PASSES_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_LAYOUTS_PASSES_H

#include "backends/hopper/codegen/ir/Dialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace tercet::hopper {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "backends/hopper/codegen/layouts/Passes.h.inc"

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_LAYOUTS_PASSES_H
