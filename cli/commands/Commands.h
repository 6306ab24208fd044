#ifndef TERCET_CLI_COMMANDS_COMMANDS_H
#define TERCET_CLI_COMMANDS_COMMANDS_H

#include "cli/commands/Workload.h"

#include <filesystem>
#include <optional>
#include <string>

namespace tercet::cli {

absl::Status run(const WorkloadOptions &options,
                 const std::string &outputDirectory);

/// All outputs are written before any takes its place, so that a failure leaves
/// no mix of old and new results.
absl::Status writeOutputs(const Signature &signature,
                          std::span<const Tensor> outputs,
                          const std::filesystem::path &directory);

struct BenchOptions {
  /// How long to keep calling, unless `calls` says how often.
  double seconds = 1;
  std::optional<int64_t> calls;
  bool profile = false;
  bool json = false;
};

absl::Status bench(const WorkloadOptions &workloadOptions,
                   const BenchOptions &options);

/// Something for `bench` to time.
struct Subject {
  std::string devices;
  std::string description;
  /// Runs before each call, outside the timing.
  std::function<absl::Status()> prepare;
  std::function<absl::Status(Profile *)> call;
  std::span<const std::string> kernelNames;
};

/// Prints what `bench` prints.
absl::Status timeCalls(const Subject &subject, const BenchOptions &options);

struct CheckOptions {
  /// Each is a list, for the program's logical devices. None means all.
  std::vector<std::string> devices;
  std::map<std::string, int64_t> dimensions;
  /// Stands in for compiling the model, unless empty.
  std::string artifact;
};

absl::Status inspect(const std::string &path, bool json);

absl::Status listDevices();

} // namespace tercet::cli

#endif // TERCET_CLI_COMMANDS_COMMANDS_H
