#ifndef TERCET_BACKENDS_CPU_CODEGEN_DESCRIPTORS_H
#define TERCET_BACKENDS_CPU_CODEGEN_DESCRIPTORS_H

#include "compiler/ir/Ops.h"

#include "backends/cpu/codegen/Dialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "backends/cpu/codegen/Attributes.h.inc"

#endif // TERCET_BACKENDS_CPU_CODEGEN_DESCRIPTORS_H
