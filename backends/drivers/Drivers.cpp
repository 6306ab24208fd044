#include "backends/drivers/Drivers.h"

#include "backends/cpu/driver/CpuDriver.h"
#include "backends/hopper/driver/HopperDriver.h"
#include "backends/vulkan/driver/VulkanDriver.h"

namespace tercet {

std::span<const Driver *const> getDrivers() {
  static const Driver *const drivers[] = {
      &cpu::getDriver(), &vulkan::getDriver(), &hopper::getDriver(),
      &hopper::getSimulatorDriver()};
  return drivers;
}

} // namespace tercet
