#include "runtime/os/AtomicFile.h"

#include "runtime/error/Printable.h"
#include "runtime/os/FileLedger.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

#include <cerrno>
#include <fcntl.h>
#include <filesystem>
#include <linux/limits.h>
#include <random>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

namespace tercet::os {
namespace fs = std::filesystem;

static absl::Status cannotWrite(int error, const std::string &path) {
  return absl::ErrnoToStatus(error, "cannot write " + quote(path));
}

absl::StatusOr<std::string> AtomicFile::resolve(const std::string &path,
                                                Link link) {
  std::error_code error;
  fs::path resolved = fs::absolute(path, error);
  if (!error && link == Link::WriteThrough)
    resolved = fs::weakly_canonical(resolved, error);
  if (error)
    return cannotWrite(error.value(), path);
  fs::file_status status = fs::status(resolved, error);
  if (!resolved.has_filename() ||
      (fs::exists(status) && !fs::is_regular_file(status)))
    return absl::InvalidArgumentError(absl::StrCat(
        "cannot write ", quote(path), ": it is not a regular file"));
  ABSL_RETURN_IF_ERROR(noteWritten(path));
  return resolved.string();
}

absl::StatusOr<AtomicFile> AtomicFile::create(const std::string &path,
                                              Link link) {
  absl::StatusOr<std::string> destination = resolve(path, link);
  if (!destination.ok())
    return destination.status();
  // Not mkstemp, whose files ignore the umask.
  std::random_device random;
  std::string temporary =
      fs::path(*destination)
          .replace_filename(absl::StrCat(".tercet-", absl::Hex(random()),
                                         absl::Hex(random())));
  // What replaces a file is private until it has that file's permissions.
  mode_t mode = access(destination->c_str(), F_OK) == 0 ? 0600 : 0666;
  FileDescriptor file(
      open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file)
    return cannotWrite(errno, path);
  return AtomicFile(std::move(file), std::move(temporary),
                    *std::move(destination));
}

absl::Status AtomicFile::write(const std::string &path, std::string_view bytes,
                               Link link) {
  ABSL_ASSIGN_OR_RETURN(AtomicFile file, create(path, link));
  ABSL_RETURN_IF_ERROR(file.append(bytes));
  return file.commit();
}

/// Lets nobody into `to` whom `from` keeps out. Failures are passed over: they
/// come from file systems that have no owners or permissions to keep.
static void copyPermissions(const char *from, const char *to) {
  struct stat old{};
  if (stat(from, &old) != 0)
    return;
  constexpr char kAcl[] = "system.posix_acl_access";
  std::string acl(XATTR_SIZE_MAX, '\0');
  if (ssize_t size = getxattr(from, kAcl, acl.data(), acl.size()); size > 0)
    setxattr(to, kAcl, acl.data(), size, 0);
  else
    removexattr(to, kAcl);
  // Only root can give a file away, and only a member can give it to a group.
  mode_t mode = old.st_mode & ACCESSPERMS;
  if (chown(to, old.st_uid, old.st_gid) != 0 &&
      chown(to, static_cast<uid_t>(-1), old.st_gid) != 0)
    mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;
  chmod(to, mode);
}

absl::Status AtomicFile::publish(const std::string &finished,
                                 const std::string &destination) {
  copyPermissions(destination.c_str(), finished.c_str());
  if (rename(finished.c_str(), destination.c_str()) != 0)
    return cannotWrite(errno, destination);
  return absl::OkStatus();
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
  if (!file.close())
    return cannotWrite(errno, destination);
  ABSL_RETURN_IF_ERROR(publish(temporary, destination));
  temporary.clear();
  return absl::OkStatus();
}

} // namespace tercet::os
