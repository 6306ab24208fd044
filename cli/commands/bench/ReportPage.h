#ifndef TERCET_CLI_COMMANDS_BENCH_REPORTPAGE_H
#define TERCET_CLI_COMMANDS_BENCH_REPORTPAGE_H

#include "cli/commands/Commands.h"
#include "cli/commands/bench/Breakdown.h"

namespace tercet::cli {

/// One HTML page that needs no other file and runs no script. The subject has a
/// session.
std::string makeReportPage(const Subject &subject, const Breakdown &breakdown);

} // namespace tercet::cli

#endif // TERCET_CLI_COMMANDS_BENCH_REPORTPAGE_H
