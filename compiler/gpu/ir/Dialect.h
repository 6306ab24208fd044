#ifndef TERCET_COMPILER_GPU_IR_DIALECT_H
#define TERCET_COMPILER_GPU_IR_DIALECT_H

#include "compiler/ir/Ops.h"

#include "compiler/gpu/ir/Dialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "compiler/gpu/ir/Attributes.h.inc"

#endif // TERCET_COMPILER_GPU_IR_DIALECT_H
