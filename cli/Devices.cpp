#include "backends/drivers/Drivers.h"
#include "cli/Commands.h"
#include "cli/process/Console.h"

#include "absl/strings/str_cat.h"

namespace tercet::cli {

absl::Status listDevices() {
  std::string text;
  for (const Driver *driver : getDrivers()) {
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
