#include "runtime/os/AvailableCpus.h"

#include "runtime/os/ControlGroups.h"

#include <algorithm>
#include <fstream>
#include <sched.h>

namespace tercet::os {

int countAvailableCpus(const std::filesystem::path &root) {
  // One cpu_set_t is too small for the largest machines.
  cpu_set_t sets[16] = {};
  sched_getaffinity(0, sizeof(sets), sets);
  int64_t count = std::max(CPU_COUNT_S(sizeof(sets), sets), 1);

  for (const auto &[folder, version] : listControlGroups("cpu", root)) {
    // With no limit, the quota is -1 or "max".
    int64_t quota = 0, period = 0;
    if (version == 2) {
      std::ifstream(folder / "cpu.max") >> quota >> period;
    } else {
      std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
      std::ifstream(folder / "cpu.cfs_period_us") >> period;
    }
    if (quota > 0 && period > 0)
      count = std::min(count, (quota - 1) / period + 1);
  }
  return static_cast<int>(count);
}

} // namespace tercet::os
