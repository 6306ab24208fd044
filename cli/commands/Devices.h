#ifndef TERCET_CLI_COMMANDS_DEVICES_H
#define TERCET_CLI_COMMANDS_DEVICES_H

#include "runtime/device/DeviceList.h"

namespace tercet::cli {

/// The runtime's drivers, and last the reference, which cannot be opened.
std::span<const Driver *const> getDriversAndReference();

/// Whether a list of devices names the reference and nothing else.
bool isReference(std::string_view list);

} // namespace tercet::cli

#endif // TERCET_CLI_COMMANDS_DEVICES_H
