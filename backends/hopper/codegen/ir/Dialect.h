#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_IR_DIALECT_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_IR_DIALECT_H

#include "compiler/codegen/gpu/LinearMap.h"
#include "compiler/ir/Ops.h"

#include "backends/hopper/codegen/ir/Dialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "backends/hopper/codegen/ir/Attributes.h.inc"

#define GET_OP_CLASSES
#include "backends/hopper/codegen/ir/Ops.h.inc"

namespace tercet::hopper {

/// The type of a tensor core's operand, in PTX.
const char *spellOperand(mlir::Type type);

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_IR_DIALECT_H
