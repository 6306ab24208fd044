#ifndef TERCET_BACKENDS_VULKAN_CODEGEN_COOPERATIVEKERNEL_H
#define TERCET_BACKENDS_VULKAN_CODEGEN_COOPERATIVEKERNEL_H

#include "backends/vulkan/codegen/VulkanLauncher.h"

namespace tercet::vulkan {

/// Builds a matmul whose factors a cooperative matrix of the profile holds
/// exactly, and adds the features that it needs. Gives the name of the path
/// taken, or nothing if there is no such matrix.
std::optional<llvm::StringRef> emitCooperative(VulkanLauncher &launcher,
                                               Features &needed);

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_CODEGEN_COOPERATIVEKERNEL_H
