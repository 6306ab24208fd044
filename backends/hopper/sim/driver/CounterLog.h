#ifndef TERCET_BACKENDS_HOPPER_SIM_DRIVER_COUNTERLOG_H
#define TERCET_BACKENDS_HOPPER_SIM_DRIVER_COUNTERLOG_H

#include "backends/hopper/sim/machine/Launch.h"

namespace tercet::sim {

/// Appends a line of JSON to the file at `path`.
void logCounters(const char *path, const Launch &launch, bool startsEarly);

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_DRIVER_COUNTERLOG_H
