#ifndef TERCET_BACKENDS_CPU_CODEGEN_DESCRIPTORS_H
#define TERCET_BACKENDS_CPU_CODEGEN_DESCRIPTORS_H

#include "compiler/ir/Ops.h"

#include "mlir/IR/BuiltinOps.h"

#include "backends/cpu/codegen/Dialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "backends/cpu/codegen/Attributes.h.inc"

namespace tercet::cpu {

/// In plain vector code, adds the dot product of the words in each lane of `x`
/// and `y` to `sums`: of bytes if those are i32, and of bf16 if they are f32.
/// The bytes of `x` are signed, and those of `y` are not.
mlir::Value emulateDot(mlir::ImplicitLocOpBuilder &b, mlir::Value x,
                       mlir::Value y, mlir::Value sums);

/// The features of AMX and AVX512-BF16 that the module's descriptors need.
std::vector<std::string> listMatrixFeatures(mlir::ModuleOp module);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_DESCRIPTORS_H
