// What `tercet tune` writes and `--tuning` reads. docs/cli.md has the format.

#ifndef TERCET_CLI_COMPILE_TUNINGFILE_H
#define TERCET_CLI_COMPILE_TUNINGFILE_H

#include "absl/status/status.h"

#include <map>
#include <span>
#include <string>

namespace tercet::cli {

struct TunedKernel {
  std::string key;
  std::string configuration;
  /// These two are for people to read.
  std::string name;
  double speedup = 1;
};

absl::Status writeTuningFile(const std::string &path, std::string_view device,
                             std::span<const TunedKernel> kernels);

/// Adds the file's configurations to `tuning`, by their keys.
absl::Status readTuningFile(const std::string &path,
                            std::map<std::string, std::string> &tuning);

} // namespace tercet::cli

#endif // TERCET_CLI_COMPILE_TUNINGFILE_H
