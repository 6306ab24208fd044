#ifndef TERCET_BACKENDS_HOPPER_DRIVER_NCCLNETWORK_H
#define TERCET_BACKENDS_HOPPER_DRIVER_NCCLNETWORK_H

#include "backends/hopper/driver/Gpu.h"
#include "runtime/device/Network.h"

namespace tercet::hopper {

/// Uses the library that `TERCET_NCCL` names, or else `usualLibrary`. Null if
/// that variable is empty, or if it is unset and there is no such library.
absl::StatusOr<std::shared_ptr<Endpoint>>
openNcclEndpoint(Gpu &gpu, const char *usualLibrary);

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_DRIVER_NCCLNETWORK_H
