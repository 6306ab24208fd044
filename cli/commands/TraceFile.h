#ifndef TERCET_CLI_COMMANDS_TRACEFILE_H
#define TERCET_CLI_COMMANDS_TRACEFILE_H

#include "runtime/Session.h"

namespace tercet::cli {

/// Writes Chrome's JSON trace format, with a track for each queue.
absl::Status writeTrace(const Session &session, const Trace &trace,
                        const std::string &path);

} // namespace tercet::cli

#endif // TERCET_CLI_COMMANDS_TRACEFILE_H
