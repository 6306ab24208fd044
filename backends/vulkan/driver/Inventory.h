#ifndef TERCET_BACKENDS_VULKAN_DRIVER_INVENTORY_H
#define TERCET_BACKENDS_VULKAN_DRIVER_INVENTORY_H

#include "backends/vulkan/driver/PhysicalDevice.h"

#include <vector>

namespace tercet::vulkan {

/// The devices that can be used: discrete GPUs first, and software drivers
/// last.
struct Inventory {
  /// Taken once. Fails if there are none.
  static const absl::StatusOr<Inventory> &get();

  const Api *api = nullptr;
  std::vector<PhysicalDevice> devices;
};

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_DRIVER_INVENTORY_H
