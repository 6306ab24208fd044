// A recording is a folder with an artifact, and calls of it with what the
// reference allows as their results. Replaying one needs no compiler.

#ifndef TERCET_CONFORMANCE_BUNDLE_RECORDING_H
#define TERCET_CONFORMANCE_BUNDLE_RECORDING_H

#include "formats/HostTensor.h"
#include "reference/interpreter/Evaluation.h"

#include <filesystem>

namespace tercet::conformance {

inline constexpr char kRecordedArtifact[] = "program.tct";

struct RecordedCall {
  /// Each call has a folder of its own, named by its number.
  static absl::Status write(const std::filesystem::path &directory,
                            const Signature &signature,
                            std::span<Tensor *const> inputs,
                            reference::Evaluation expected);
  static absl::StatusOr<RecordedCall>
  read(const std::filesystem::path &directory);

  std::vector<formats::HostTensor> inputs;
  reference::Evaluation expected;
};

} // namespace tercet::conformance

#endif // TERCET_CONFORMANCE_BUNDLE_RECORDING_H
