// From an outlined entry to the function that `compileEntry` takes.

#ifndef TERCET_BACKENDS_VULKAN_CODEGEN_ENTRIES_H
#define TERCET_BACKENDS_VULKAN_CODEGEN_ENTRIES_H

#include "backends/vulkan/codegen/HostSizes.h"
#include "compiler/codegen/gpu/Outline.h"

namespace tercet::vulkan {

/// A reference (compiler/codegen/gpu/HostFunction.h). Equal ones are the same
/// memory, and others never overlap.
mlir::Value referToShared(Builder &b, int64_t offset, mlir::Type element,
                          int64_t count);

/// Makes each reference to shared memory a variable. Unless `isAligned`,
/// nothing is said of its alignment.
void declareShared(mlir::func::FuncOp entry, bool isAligned);

/// States the range of each argument that is an index. The first arguments are
/// those of `EntryArgument`.
void boundArguments(gpu::Entry &entry, HostSizes &sizes, int64_t maxBlocks,
                    int64_t maxThreads);

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_CODEGEN_ENTRIES_H
