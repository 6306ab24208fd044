#ifndef TERCET_BACKENDS_VULKAN_DRIVER_PHYSICALDEVICE_H
#define TERCET_BACKENDS_VULKAN_DRIVER_PHYSICALDEVICE_H

#include "backends/vulkan/abi/Features.h"
#include "backends/vulkan/driver/Api.h"

namespace tercet::vulkan {

/// The structures in which Vulkan lists features, linked together.
struct FeatureChain {
  explicit FeatureChain(bool hasMatrices);
  FeatureChain(const FeatureChain &) = delete;

  VkPhysicalDeviceFeatures2 v10{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features v11{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features v12{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan13Features v13{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
};

/// What Tercet needs to know of a device.
struct PhysicalDevice {
  /// Fails for one that cannot be used, saying why.
  static absl::StatusOr<PhysicalDevice> examine(const Api &api,
                                                VkPhysicalDevice handle);

  /// Creates a logical device with all the features that code may use.
  absl::StatusOr<VkDevice> open(const Api &api) const;

  VkPhysicalDevice handle = nullptr;
  VkPhysicalDeviceType type{};
  std::string description;
  Features features;
  bool hasMatrices = false;
  uint32_t queueFamily = 0;
  /// For code that does not need another of those in `features`.
  uint32_t subgroupSize = 0;
  bool choosesSubgroupSize = false;
  uint32_t maxGroups = 0;
  /// Or what its vendor calls them.
  uint32_t multiprocessors = 0;
  uint64_t maxAllocation = 0;
  VkPhysicalDeviceMemoryProperties memory{};
};

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_DRIVER_PHYSICALDEVICE_H
