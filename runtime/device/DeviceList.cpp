#include "runtime/device/DeviceList.h"

#include "runtime/error/Printable.h"

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

#include <algorithm>

namespace tercet {

bool hasRanks(std::span<const DeviceId> devices) {
  return std::ranges::any_of(
      devices, [](const DeviceId &each) { return each.rank.has_value(); });
}

absl::Status checkPresent(DeviceId device) {
  ABSL_ASSIGN_OR_RETURN(std::vector<std::string> present,
                        device.driver->listDevices());
  if (device.ordinal < present.size())
    return absl::OkStatus();
  return absl::NotFoundError(
      absl::StrCat("there is no device '", device.driver->getName(), ":",
                   device.ordinal, "': this machine has ", present.size(),
                   " of that kind, numbered from 0"));
}

static absl::StatusOr<DeviceId>
findDevice(std::string_view text, std::span<const Driver *const> drivers) {
  std::optional<int> rank;
  if (size_t at = text.find('@'); at != std::string_view::npos) {
    uint64_t number = 0;
    if (!absl::SimpleAtoi(text.substr(at + 1), &number) || number > INT32_MAX)
      return absl::InvalidArgumentError(absl::StrCat(
          "device ", quote(text), ": expected a rank, from 0, after the @"));
    rank = static_cast<int>(number);
    text = text.substr(0, at);
  }
  std::string_view name = text.substr(0, text.find(':'));
  auto found = std::ranges::find(drivers, name, &Driver::getName);
  if (found == drivers.end())
    return absl::NotFoundError(absl::StrCat(
        "unknown device ", quote(text), "; the devices are: ",
        absl::StrJoin(drivers, ", ", [](std::string *out, const Driver *each) {
          *out += each->getName();
        })));

  size_t ordinal = 0;
  if (name != text && !absl::SimpleAtoi(text.substr(name.size() + 1), &ordinal))
    return absl::InvalidArgumentError(absl::StrCat(
        "device ", quote(text), ": expected NAME or NAME:ORDINAL"));
  DeviceId device{*found, ordinal, rank};
  if (!rank)
    ABSL_RETURN_IF_ERROR(checkPresent(device));
  return device;
}

absl::StatusOr<std::vector<DeviceId>>
findDevices(std::string_view list, std::span<const Driver *const> drivers) {
  std::vector<DeviceId> devices;
  for (const std::string &text :
       std::vector<std::string>(absl::StrSplit(std::string(list), ','))) {
    ABSL_ASSIGN_OR_RETURN(DeviceId device, findDevice(text, drivers));
    devices.push_back(device);
  }
  return devices;
}

std::vector<DeviceId>
findDistinctDevices(std::span<const Driver *const> drivers) {
  std::vector<DeviceId> devices;
  for (const Driver *driver : drivers)
    if (auto found = driver->listDevices(); found.ok())
      for (size_t ordinal = 0; ordinal < found->size(); ++ordinal)
        if (std::ranges::find(*found, (*found)[ordinal]) ==
            found->begin() + ordinal)
          devices.push_back({driver, ordinal});
  return devices;
}

} // namespace tercet
