#ifndef TERCET_CLI_PROCESS_SCRATCHDIRECTORY_H
#define TERCET_CLI_PROCESS_SCRATCHDIRECTORY_H

#include "cli/process/Signals.h"

#include "absl/status/statusor.h"

#include <filesystem>
#include <memory>

namespace tercet::cli {

/// A directory that is removed, with what is in it, when this is destroyed or
/// the process is interrupted.
class ScratchDirectory {
public:
  static absl::StatusOr<std::unique_ptr<ScratchDirectory>>
  create(const std::filesystem::path &parent);
  ~ScratchDirectory() { remove(); }

  const std::filesystem::path &getPath() const { return path; }

private:
  explicit ScratchDirectory(std::filesystem::path path)
      : path(std::move(path)), onInterruption([this] { remove(); }) {}
  void remove() const;

  std::filesystem::path path;
  OnInterruption onInterruption;
};

} // namespace tercet::cli

#endif // TERCET_CLI_PROCESS_SCRATCHDIRECTORY_H
