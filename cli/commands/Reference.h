#ifndef TERCET_CLI_COMMANDS_REFERENCE_H
#define TERCET_CLI_COMMANDS_REFERENCE_H

#include "cli/CommandLine.h"

namespace tercet::cli {

/// `run` and `bench` on the reference interpreter, and `check`.
ReferenceCommands getReferenceCommands();

} // namespace tercet::cli

#endif // TERCET_CLI_COMMANDS_REFERENCE_H
