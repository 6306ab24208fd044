#ifndef TERCET_BACKENDS_VULKAN_DRIVER_VULKANDRIVER_H
#define TERCET_BACKENDS_VULKAN_DRIVER_VULKANDRIVER_H

#include "runtime/device/Device.h"

namespace tercet::vulkan {

const Driver &getDriver();

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_DRIVER_VULKANDRIVER_H
