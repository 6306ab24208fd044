#ifndef TERCET_CLI_COMMANDLINE_H
#define TERCET_CLI_COMMANDLINE_H

#include "cli/commands/Commands.h"

namespace tercet::cli {

/// The commands that need the reference interpreter, and so LLVM.
struct ReferenceCommands {
  decltype(&cli::run) run;
  decltype(&cli::bench) bench;
  absl::Status (*check)(const WorkloadOptions &, const CheckOptions &);
};

/// All that `tercet` does. Without `reference`, a command that needs it makes
/// this process become `tercet-compile`, with the same arguments.
int runProgram(int argc, char **argv, const ReferenceCommands *reference);

} // namespace tercet::cli

#endif // TERCET_CLI_COMMANDLINE_H
