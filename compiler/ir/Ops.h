// The tercet dialect.

#ifndef TERCET_COMPILER_IR_OPS_H
#define TERCET_COMPILER_IR_OPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "compiler/ir/Dialect.h.inc"
#include "compiler/ir/TileInterfaces.h.inc"

#define GET_TYPEDEF_CLASSES
#include "compiler/ir/Types.h.inc"

#define GET_OP_CLASSES
#include "compiler/ir/Ops.h.inc"

namespace tercet {

/// Whether `op` is or holds a check that can fail the call.
bool holdsCheck(mlir::Operation *op);

} // namespace tercet

#endif // TERCET_COMPILER_IR_OPS_H
