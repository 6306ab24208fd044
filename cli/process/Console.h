#ifndef TERCET_CLI_PROCESS_CONSOLE_H
#define TERCET_CLI_PROCESS_CONSOLE_H

#include "absl/status/status.h"

#include <string_view>

namespace tercet::cli {

enum ExitStatus { kSuccess = 0, kFailure = 1, kWrongUsage = 2, kUndecided = 3 };

/// An error that `conclude` turns into `kUndecided`: nothing was seen to be
/// wrong, but something was not compared.
absl::Status makeUndecidedError(std::string_view message);

/// Writes to standard output, and fails if not all of it arrives.
absl::Status print(std::string_view text);

/// Writes "tercet: error: `message`" to standard error, with control characters
/// other than newlines escaped.
void printError(std::string_view message);
void printWarning(std::string_view message);

/// Prints the error, if it is one.
ExitStatus conclude(const absl::Status &status);

/// If standard error is a terminal, shows `text` on a line of it that the next
/// progress or error replaces. Empty text clears the line.
void showProgress(std::string_view text);

} // namespace tercet::cli

#endif // TERCET_CLI_PROCESS_CONSOLE_H
