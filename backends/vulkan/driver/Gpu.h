#ifndef TERCET_BACKENDS_VULKAN_DRIVER_GPU_H
#define TERCET_BACKENDS_VULKAN_DRIVER_GPU_H

#include "backends/vulkan/driver/PhysicalDevice.h"

#include <memory>

namespace tercet::vulkan {

/// A buffer with memory of its own.
struct Allocation {
  VkBuffer buffer = nullptr;
  VkDeviceMemory memory = nullptr;
  uint64_t size = 0;
  /// On the device, or for a staging buffer, on the host.
  uint64_t address = 0;
};

/// A logical device.
class Gpu {
public:
  static absl::StatusOr<std::unique_ptr<Gpu>>
  open(const Api &api, const PhysicalDevice &physical);
  ~Gpu();

  absl::StatusOr<Allocation> allocate(uint64_t size, bool isForStaging) const;
  void free(const Allocation &allocation) const;

  const Api &api;
  const PhysicalDevice &physical;
  VkDevice device = nullptr;
  /// That of every pipeline: only push constants.
  VkPipelineLayout layout = nullptr;

private:
  Gpu(const Api &api, const PhysicalDevice &physical)
      : api(api), physical(physical) {}
  uint32_t chooseMemory(uint32_t allowed, bool isForStaging) const;
};

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_DRIVER_GPU_H
