// Prints the machine's limits as JSON, with a thread for every CPU that the
// process may use.

#include "backends/cpu/driver/Limits.h"
#include "runtime/os/AvailableCpus.h"

#include <cstdio>

using namespace tercet;

int main() {
  absl::StatusOr<cpu::Limits> limits = cpu::measureLimits(
      os::countAvailableCpus(), std::chrono::milliseconds(500));
  if (!limits.ok()) {
    std::fprintf(stderr, "%s\n", limits.status().ToString().c_str());
    return 1;
  }
  std::printf("{\"flops\": %g, \"bytes\": %g}\n", limits->flopsPerSecond,
              limits->bytesPerSecond);
}
