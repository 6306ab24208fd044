#ifndef TERCET_RUNTIME_ARTIFACT_READER_H
#define TERCET_RUNTIME_ARTIFACT_READER_H

#include "runtime/artifact/Contents.h"
#include "runtime/os/Mapping.h"

#include "absl/status/statusor.h"

#include <memory>
#include <span>
#include <string>
#include <vector>

namespace tercet::artifact {

enum class Loading {
  /// Into the process's own memory, where no change to the file can reach it.
  Copy,
  /// Weights are read when first touched, and processes share their pages.
  /// Nothing may write to the file while it is loaded.
  Map,
  /// Likewise, for one of several ranks. A weight is checked only when a device
  /// takes it, so that those of other ranks are never read.
  MapShare,
};

/// A .tct file whose indices are all in range, and whose every byte has been
/// checked, but for what `Loading::MapShare` leaves to `checkWeight`.
struct MappedArtifact {
  absl::Status checkWeight(size_t index) const;

  uint64_t formatVersion = 0;
  /// Without blobs: `weights` stands for them.
  Contents contents;
  /// Views of `file`, each aligned to 64 bytes.
  std::vector<std::span<const char>> weights;
  os::Mapping file;

  /// Set while weights are unchecked: the file, and the checksum of each.
  std::unique_ptr<os::FileDescriptor> source;
  std::vector<uint64_t> checksums;
};

/// Runs no code from the file.
absl::StatusOr<MappedArtifact> read(const std::string &path,
                                    Loading loading = Loading::Copy);

} // namespace tercet::artifact

#endif // TERCET_RUNTIME_ARTIFACT_READER_H
