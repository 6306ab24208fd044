// A table with a row for each tensor. Its columns have fixed widths, so that a
// row can be printed as soon as it is known.

#ifndef TERCET_CLI_COMMANDS_CHECK_ROWS_H
#define TERCET_CLI_COMMANDS_CHECK_ROWS_H

#include "reference/layers/Sample.h"

namespace tercet::cli {

absl::Status printHeading(const std::string &first, const std::string &second);

/// `array` is what was compared, or null if the finding is of a whole call.
absl::Status printRow(const std::string &first, const std::string &second,
                      const reference::Array *array,
                      const check::Comparison &comparison,
                      const std::string &node);

} // namespace tercet::cli

#endif // TERCET_CLI_COMMANDS_CHECK_ROWS_H
