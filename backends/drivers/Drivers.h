#ifndef TERCET_BACKENDS_DRIVERS_DRIVERS_H
#define TERCET_BACKENDS_DRIVERS_DRIVERS_H

#include "runtime/device/Device.h"

#include <span>

namespace tercet {

/// Every driver. The first is the default.
std::span<const Driver *const> getDrivers();

} // namespace tercet

#endif // TERCET_BACKENDS_DRIVERS_DRIVERS_H
