#include "backends/drivers/Drivers.h"

#include "backends/cpu/driver/CpuDriver.h"

namespace tercet {

std::span<const Driver *const> getDrivers() {
  static const Driver *const drivers[] = {&cpu::getDriver()};
  return drivers;
}

} // namespace tercet
