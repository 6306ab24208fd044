#ifndef TERCET_RUNTIME_OS_ATOMICFILE_H
#define TERCET_RUNTIME_OS_ATOMICFILE_H

#include "runtime/os/FileDescriptor.h"

#include "absl/status/statusor.h"

#include <string>
#include <string_view>

namespace tercet::os {

/// A file that takes the place of its destination only when committed. Whoever
/// has the old file open or mapped keeps seeing the old contents.
class AtomicFile {
public:
  static absl::StatusOr<AtomicFile> create(const std::string &path);

  /// The absolute path that writing to `path` would replace: symbolic links are
  /// written through. Fails if something other than a regular file is there.
  static absl::StatusOr<std::string> resolve(const std::string &path);

  AtomicFile(AtomicFile &&other) noexcept;
  ~AtomicFile();

  absl::Status append(std::string_view bytes);
  absl::Status commit();

private:
  AtomicFile(FileDescriptor file, std::string temporary,
             std::string destination);

  FileDescriptor file;
  /// Empty once there is nothing to remove.
  std::string temporary;
  std::string destination;
};

} // namespace tercet::os

#endif // TERCET_RUNTIME_OS_ATOMICFILE_H
