#ifndef TERCET_RUNTIME_ARTIFACT_WRITER_H
#define TERCET_RUNTIME_ARTIFACT_WRITER_H

#include "runtime/artifact/Contents.h"

#include "absl/status/status.h"

#include <string>

namespace tercet::artifact {

/// Writes a .tct file, whose bytes depend on `contents` alone. On failure
/// `path` is as it was. Blobs are filled once, in order, and start as zeros.
absl::Status write(const Contents &contents, const std::string &path);

} // namespace tercet::artifact

#endif // TERCET_RUNTIME_ARTIFACT_WRITER_H
