#include "backends/Backends.h"

#include "backends/cpu/codegen/CpuBackend.h"
#include "backends/hopper/codegen/HopperBackend.h"
#include "backends/vulkan/codegen/VulkanBackend.h"

#include <array>

namespace tercet {

std::span<const Backend *const> getBackends() {
  static const std::array backends = {cpu::getBackend(), vulkan::getBackend(),
                                      hopper::getBackend()};
  return backends;
}

} // namespace tercet
