#include "runtime/os/AtomicFile.h"

#include "runtime/error/Printable.h"

#include "absl/strings/str_cat.h"

#include <cerrno>
#include <fcntl.h>
#include <filesystem>
#include <random>
#include <unistd.h>

namespace tercet::os {
namespace fs = std::filesystem;

static absl::Status cannotWrite(int error, const std::string &path) {
  return absl::ErrnoToStatus(error, "cannot write " + quote(path));
}

absl::StatusOr<std::string> AtomicFile::resolve(const std::string &path) {
  std::error_code error;
  fs::path resolved = fs::absolute(path, error);
  if (!error)
    resolved = fs::weakly_canonical(resolved, error);
  if (error)
    return cannotWrite(error.value(), path);
  fs::file_status status = fs::status(resolved, error);
  if (!resolved.has_filename() ||
      (fs::exists(status) && !fs::is_regular_file(status)))
    return absl::InvalidArgumentError(absl::StrCat(
        "cannot write ", quote(path), ": it is not a regular file"));
  return resolved.string();
}

absl::StatusOr<AtomicFile> AtomicFile::create(const std::string &path) {
  absl::StatusOr<std::string> destination = resolve(path);
  if (!destination.ok())
    return destination.status();
  // Not mkstemp, whose files ignore the umask.
  std::random_device random;
  std::string temporary =
      fs::path(*destination)
          .replace_filename(absl::StrCat(".tercet-", absl::Hex(random()),
                                         absl::Hex(random())));
  FileDescriptor file(
      open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file)
    return cannotWrite(errno, path);
  return AtomicFile(std::move(file), std::move(temporary),
                    *std::move(destination));
}

AtomicFile::AtomicFile(FileDescriptor file, std::string temporary,
                       std::string destination)
    : file(std::move(file)), temporary(std::move(temporary)),
      destination(std::move(destination)) {}

AtomicFile::AtomicFile(AtomicFile &&other) noexcept
    : file(std::move(other.file)),
      temporary(std::exchange(other.temporary, {})),
      destination(std::move(other.destination)) {}

AtomicFile::~AtomicFile() {
  if (!temporary.empty())
    unlink(temporary.c_str());
}

absl::Status AtomicFile::append(std::string_view bytes) {
  return file.writeAll(bytes) ? absl::OkStatus()
                              : cannotWrite(errno, destination);
}

absl::Status AtomicFile::commit() {
  if (!file.close() || rename(temporary.c_str(), destination.c_str()) != 0)
    return cannotWrite(errno, destination);
  temporary.clear();
  return absl::OkStatus();
}

} // namespace tercet::os
