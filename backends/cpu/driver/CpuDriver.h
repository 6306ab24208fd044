#ifndef TERCET_BACKENDS_CPU_DRIVER_CPUDRIVER_H
#define TERCET_BACKENDS_CPU_DRIVER_CPUDRIVER_H

#include "runtime/device/Device.h"

namespace tercet::cpu {

/// Each device that it opens has threads and memory of its own.
const Driver &getDriver();

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_DRIVER_CPUDRIVER_H
