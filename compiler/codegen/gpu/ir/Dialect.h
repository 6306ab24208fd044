#ifndef TERCET_COMPILER_CODEGEN_GPU_IR_DIALECT_H
#define TERCET_COMPILER_CODEGEN_GPU_IR_DIALECT_H

#include "compiler/ir/Ops.h"

#include "compiler/codegen/gpu/ir/Dialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "compiler/codegen/gpu/ir/Attributes.h.inc"

#endif // TERCET_COMPILER_CODEGEN_GPU_IR_DIALECT_H
