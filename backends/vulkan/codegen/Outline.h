// From the body of a launch, which stands in the launcher, to an entry's
// function.

#ifndef TERCET_BACKENDS_VULKAN_CODEGEN_OUTLINE_H
#define TERCET_BACKENDS_VULKAN_CODEGEN_OUTLINE_H

#include "backends/vulkan/codegen/HostSizes.h"
#include "compiler/codegen/Alignment.h"

namespace tercet::vulkan {

/// A reference (compiler/codegen/gpu/HostFunction.h). Equal ones are the same
/// memory, and others never overlap.
mlir::Value referToShared(Builder &b, int64_t offset, mlir::Type element,
                          int64_t count);

/// Moves `body`, whose arguments are the first of `EntryArgument`, to `module`.
/// Also gives the host's values that it takes. Without `alignments`, nothing is
/// said of their alignment.
std::pair<mlir::func::FuncOp, Values>
outline(mlir::Region &body, mlir::ModuleOp module, HostSizes &sizes,
        const AlignmentAnalysis *alignments, int64_t maxBlocks,
        int64_t maxThreads);

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_CODEGEN_OUTLINE_H
