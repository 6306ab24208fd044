#ifndef TERCET_RUNTIME_DEVICE_DEVICELIST_H
#define TERCET_RUNTIME_DEVICE_DEVICELIST_H

#include "runtime/device/Device.h"

namespace tercet {

/// A device that is present, or that is for an MPI process to look for.
struct DeviceId {
  const Driver *driver;
  size_t ordinal;
  std::optional<int> rank = std::nullopt;
};

bool hasRanks(std::span<const DeviceId> devices);
absl::Status checkPresent(DeviceId device);

/// Finds the devices of a list `NAME[:ORDINAL][@RANK],...`. There is at least
/// one.
absl::StatusOr<std::vector<DeviceId>>
findDevices(std::string_view list, std::span<const Driver *const> drivers);

/// The first of each kind of device that this machine has.
std::vector<DeviceId>
findDistinctDevices(std::span<const Driver *const> drivers);

} // namespace tercet

#endif // TERCET_RUNTIME_DEVICE_DEVICELIST_H
