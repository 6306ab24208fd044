#ifndef TERCET_RUNTIME_OS_ATOMICFILE_H
#define TERCET_RUNTIME_OS_ATOMICFILE_H

#include "runtime/os/FileDescriptor.h"

#include "absl/status/statusor.h"

#include <string>
#include <string_view>

namespace tercet::os {

/// The one way in which Tercet writes a user's file. The new file takes the
/// place of its destination only when committed, with the old one's owner and
/// permissions. Whoever has the old file open or mapped keeps seeing the old
/// contents.
class AtomicFile {
public:
  /// What becomes of a destination that is a symbolic link.
  enum class Link {
    /// For a path that the user gave.
    WriteThrough,
    /// For a name that Tercet chose, in a folder that the user gave.
    Replace,
  };

  static absl::StatusOr<AtomicFile> create(const std::string &path,
                                           Link link = Link::WriteThrough);

  /// Creates, fills and commits.
  static absl::Status write(const std::string &path, std::string_view bytes,
                            Link link = Link::WriteThrough);

  /// The absolute path that writing to `path` would replace. Fails if something
  /// other than a regular file is there, or a file that this command reads (see
  /// FileLedger.h).
  static absl::StatusOr<std::string> resolve(const std::string &path,
                                             Link link = Link::WriteThrough);

  /// Commits a finished file, of the same file system, to a destination that
  /// `resolve` gave.
  static absl::Status publish(const std::string &finished,
                              const std::string &destination);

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
