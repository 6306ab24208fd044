#include "backends/hopper/sim/driver/CounterLog.h"

#include "backends/hopper/sim/Fault.h"

#include <fstream>
#include <nlohmann/json.hpp>

namespace tercet::sim {

void logCounters(const char *path, const Launch &launch, bool startsEarly) {
  const TercetSimCounters &counters = launch.counters;
  using Json = nlohmann::ordered_json;
  auto toJson = [](const TercetSimTraffic &traffic) {
    return Json{{"bytes", traffic.bytes}, {"accesses", traffic.accesses}};
  };
  Json line = {{"kernel", launch.kernel.name},
               {"blocks", getVolume(launch.grid)},
               {"starts_early", startsEarly},
               {"instructions", counters.instructions},
               {"global_reads", toJson(counters.globalReads)},
               {"fetched_bytes", launch.fetchedBytes.value_or(0)},
               {"global_writes", toJson(counters.globalWrites)},
               {"shared_reads", toJson(counters.sharedReads)},
               {"shared_writes", toJson(counters.sharedWrites)},
               {"bank_conflicts", counters.bankConflicts},
               {"wgmmas_from_shared", counters.wgmmasFromShared},
               {"wgmmas_from_registers", counters.wgmmasFromRegisters}};
  if (!(std::ofstream(path, std::ios::app) << line << '\n' << std::flush))
    fail(CUDA_ERROR_OPERATING_SYSTEM, "cannot write to TERCET_SIM_COUNTERS, ",
         path);
}

} // namespace tercet::sim
