#ifndef TERCET_BACKENDS_VULKAN_CODEGEN_IR_DIALECT_H
#define TERCET_BACKENDS_VULKAN_CODEGEN_IR_DIALECT_H

#include "compiler/ir/Ops.h"

#include "backends/vulkan/codegen/ir/Dialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "backends/vulkan/codegen/ir/Attributes.h.inc"

#define GET_OP_CLASSES
#include "backends/vulkan/codegen/ir/Ops.h.inc"

namespace tercet::vulkan {

/// An entry is a module whose `main` takes these, and then its launcher's
/// words. The record is a memref of `i32`, and the others are indices.
enum EntryArgument : uint8_t {
  kThread,
  kBlock,
  kSubgroup,
  kSubgroupStart,
  kLaunch,
  kRecord,
  kFirstWord
};

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_CODEGEN_IR_DIALECT_H
