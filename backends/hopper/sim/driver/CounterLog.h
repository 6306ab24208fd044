#ifndef TERCET_BACKENDS_HOPPER_SIM_DRIVER_COUNTERLOG_H
#define TERCET_BACKENDS_HOPPER_SIM_DRIVER_COUNTERLOG_H

#include "backends/hopper/sim/Extensions.h"

#include <string_view>

namespace tercet::sim {

/// Appends a line of JSON to the file at `path`.
void logCounters(const char *path, std::string_view kernel,
                 const TercetSimCounters &counters);

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_DRIVER_COUNTERLOG_H
