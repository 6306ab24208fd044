#ifndef TERCET_BACKENDS_HOPPER_DRIVER_HOPPERDRIVER_H
#define TERCET_BACKENDS_HOPPER_DRIVER_HOPPERDRIVER_H

#include "runtime/device/Device.h"

namespace tercet::hopper {

/// `hopper`, through NVIDIA's driver.
const Driver &getDriver();
/// `hopper-sim`: the same code, through the simulator.
const Driver &getSimulatorDriver();

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_DRIVER_HOPPERDRIVER_H
