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
  /// Where to write the profile as a page, unless empty.
  std::string report;
};

absl::Status bench(const WorkloadOptions &workloadOptions,
                   const BenchOptions &options);

/// Something for `bench` to time.
struct Subject {
  const WorkloadOptions &options;
  std::string description;
  /// Runs before each call, outside the timing.
  std::function<absl::Status()> prepare;
  std::function<absl::Status(Profile *, Trace *)> call;
  /// Null for the reference.
  const Session *session = nullptr;
  /// Those of generated inputs that the user did not choose.
  std::map<std::string, int64_t> sizes;
};

/// Prints what `bench` prints.
absl::Status timeCalls(const Subject &subject, const BenchOptions &options);

absl::Status tune(const WorkloadOptions &options,
                  const std::string &outputPath);

struct CheckOptions {
  /// Each is a list, for the program's logical devices. None means all.
  std::vector<std::string> devices;
  /// `BySize` is by layer for a model with many weights.
  enum class Way { BySize, Whole, Layers } way = Way::BySize;
  bool isAgainstOnnxRuntime = false;
  /// Where to write the first wrong layer, unless empty.
  std::string caseDirectory;
  /// Stands in for compiling the model, unless empty.
  std::string artifact;
};

absl::Status inspect(const std::string &path, bool json);

absl::Status listDevices();

} // namespace tercet::cli

#endif // TERCET_CLI_COMMANDS_COMMANDS_H
