// Work on all the elements of a register at once: two of f16 or bf16, or four
// bytes.

#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_LAYOUTS_PACKEDARITHMETIC_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_LAYOUTS_PACKEDARITHMETIC_H

#include "backends/hopper/codegen/layouts/Registers.h"

namespace tercet::hopper {

/// Brings two or four elements into one register, with other bits between them.
Field gatherFields(Builder &b, llvm::ArrayRef<Field> fields);

bool canUnpack(mlir::Type from, mlir::Type to);
/// Converts such elements to a type that holds them exactly.
Bits unpack(Builder &b, Field fields, mlir::Type from, bool isUnsigned,
            bool mayBeNaN, mlir::Type to);

bool canCombine(mlir::Operation *op, mlir::Type type);
/// Does the arithmetic of `op`. Bytes wrap.
Bits combine(Builder &b, mlir::Operation *op, Bits x, Bits y, mlir::Type type);

/// `.f16x2` or `.bf16x2`.
std::string spellPair(mlir::Type type);

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_LAYOUTS_PACKEDARITHMETIC_H
