#include "backends/Backends.h"

#include "backends/cpu/codegen/CpuBackend.h"
#include "backends/hopper/codegen/HopperBackend.h"

#include <array>

namespace tercet {

std::span<const Backend *const> getBackends() {
  static const std::array backends = {cpu::getBackend(), hopper::getBackend()};
  return backends;
}

} // namespace tercet
