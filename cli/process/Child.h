#ifndef TERCET_CLI_PROCESS_CHILD_H
#define TERCET_CLI_PROCESS_CHILD_H

#include "absl/status/statusor.h"

#include <csignal>
#include <string>
#include <vector>

namespace tercet::cli {

/// Runs a program, which is sought on the PATH unless it has a slash, and gives
/// how it ended. It inherits the blocked interruptions, so that only this
/// process reacts to them, by killing it. `role` names it in an error.
absl::StatusOr<siginfo_t> runChild(std::vector<std::string> command,
                                   std::string_view role);

} // namespace tercet::cli

#endif // TERCET_CLI_PROCESS_CHILD_H
