#include "backends/vulkan/driver/Inventory.h"

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"

#include <algorithm>

namespace tercet::vulkan {

static int getRank(const PhysicalDevice &device) {
  return device.type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? 0
         : device.type == VK_PHYSICAL_DEVICE_TYPE_CPU        ? 2
                                                             : 1;
}

static absl::StatusOr<Inventory> take() {
  Inventory found;
  ABSL_ASSIGN_OR_RETURN(found.api, Api::open());
  const Api &api = *found.api;
  uint32_t count = 0;
  // The loader fails here if it has drivers, but none finds a device.
  if (!api.listDevices(api.instance, &count, nullptr).ok())
    count = 0;
  std::vector<VkPhysicalDevice> handles(count);
  if (count > 0)
    ABSL_RETURN_IF_ERROR(api.listDevices(api.instance, &count, handles.data()));
  std::string reasons;
  for (VkPhysicalDevice handle : handles)
    if (auto device = PhysicalDevice::examine(api, handle); device.ok())
      found.devices.push_back(*std::move(device));
    else
      absl::StrAppend(&reasons, "; ", device.status().message());
  if (found.devices.empty())
    return absl::NotFoundError("there is no Vulkan device" + reasons);
  std::ranges::stable_sort(found.devices, {}, getRank);
  return found;
}

const absl::StatusOr<Inventory> &Inventory::get() {
  static const absl::NoDestructor inventory(take());
  return *inventory;
}

} // namespace tercet::vulkan
