#ifndef TERCET_COMPILER_CODEGEN_NATIVE_PASSES_H
#define TERCET_COMPILER_CODEGEN_NATIVE_PASSES_H

#include "compiler/ir/Ops.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace tercet {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/codegen/native/Passes.h.inc"

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_NATIVE_PASSES_H
