#ifndef TERCET_CLI_COMMANDS_CHECK_CHECK_H
#define TERCET_CLI_COMMANDS_CHECK_CHECK_H

#include "cli/commands/Commands.h"

namespace tercet::cli {

/// `tercet check`. A disagreement is an error, and so is anything undecided.
absl::Status checkDevices(const WorkloadOptions &workload,
                          const CheckOptions &options);

} // namespace tercet::cli

#endif // TERCET_CLI_COMMANDS_CHECK_CHECK_H
