// The path `cooperative`, and its settings:
//
//   matrix   which of the profile's cooperative matrices, counted from 0
//   repeats  a subgroup has a square of this many of them
//   thin     as for the path `fma` (compiler/codegen/gpu/Choose.h)

#ifndef TERCET_BACKENDS_VULKAN_CODEGEN_COOPERATIVEKERNEL_H
#define TERCET_BACKENDS_VULKAN_CODEGEN_COOPERATIVEKERNEL_H

#include "backends/vulkan/codegen/VulkanLauncher.h"
#include "compiler/codegen/gpu/Choose.h"

namespace tercet::vulkan {

/// Nothing unless a cooperative matrix of the profile holds the factors
/// exactly, with or without their scales.
std::optional<Configuration> chooseCooperative(const Profile &profile,
                                               const gpu::Matmul &matmul);

void emitCooperative(VulkanLauncher &launcher, gpu::Matmul &matmul,
                     const ConfigurationReader &reader);

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_CODEGEN_COOPERATIVEKERNEL_H
