#ifndef TERCET_CLI_COMMANDS_H
#define TERCET_CLI_COMMANDS_H

#include "cli/Workload.h"

#include <optional>
#include <string>

namespace tercet::cli {

absl::Status run(const WorkloadOptions &options,
                 const std::string &outputDirectory);

struct BenchOptions {
  /// How long to keep calling, unless `calls` says how often.
  double seconds = 1;
  std::optional<int64_t> calls;
  bool profile = false;
  bool json = false;
};

absl::Status bench(const WorkloadOptions &workloadOptions,
                   const BenchOptions &options);

absl::Status inspect(const std::string &path, bool json);

absl::Status listDevices();

} // namespace tercet::cli

#endif // TERCET_CLI_COMMANDS_H
