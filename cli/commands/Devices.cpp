#include "cli/commands/Devices.h"

#include "backends/drivers/Drivers.h"
#include "cli/commands/Commands.h"
#include "cli/process/Console.h"

#include "absl/strings/str_cat.h"

namespace tercet::cli {

namespace {

/// Gives the reference a place among the devices' names.
class ReferenceDriver final : public Driver {
  std::string_view getName() const override { return "reference"; }
  std::string_view getTarget() const override { return {}; }
  absl::StatusOr<std::vector<std::string>> listDevices() const override {
    return std::vector<std::string>{
        "an interpreter of models, slow and plainly right"};
  }
  absl::StatusOr<std::shared_ptr<Device>>
  open(size_t, const DeviceOptions &) const override {
    return absl::InvalidArgumentError("the reference runs no artifact");
  }
};

} // namespace

std::span<const Driver *const> getDriversAndReference() {
  static const ReferenceDriver reference;
  static const std::vector<const Driver *> drivers = [] {
    std::vector<const Driver *> all(getDrivers().begin(), getDrivers().end());
    all.push_back(&reference);
    return all;
  }();
  return drivers;
}

bool isReference(std::string_view list) {
  return findDevices(list, getDriversAndReference().last(1)).ok();
}

absl::Status listDevices() {
  std::string text;
  for (const Driver *driver : getDriversAndReference()) {
    absl::StatusOr<std::vector<std::string>> devices = driver->listDevices();
    if (!devices.ok()) {
      absl::StrAppend(&text, driver->getName(),
                      "  not available: ", devices.status().message(), "\n");
      continue;
    }
    for (size_t i = 0; i < devices->size(); ++i)
      absl::StrAppend(&text, driver->getName(), ":", i, "  ", (*devices)[i],
                      "\n");
  }
  return print(text);
}

} // namespace tercet::cli
