// The simulator is thousands of times slower than a device, so `check` takes it
// unasked only for little work.

#ifndef TERCET_CLI_COMMANDS_CHECK_SIMULATORS_H
#define TERCET_CLI_COMMANDS_CHECK_SIMULATORS_H

#include "cli/commands/check/Checked.h"

namespace tercet::cli {

/// Unless nothing else is under test. Gives a note for each that is left out,
/// with the reason `why`.
std::vector<std::string> leaveOutSimulators(std::vector<Candidate> &candidates,
                                            std::string_view why);

/// Does that if no device was named, and a call with `inputs` would take long.
/// Another device makes the call, to show how much work it is.
void leaveOutSlowSimulators(Checked &checked, std::span<Tensor *const> inputs);

} // namespace tercet::cli

#endif // TERCET_CLI_COMMANDS_CHECK_SIMULATORS_H
