#include "runtime/os/Mapping.h"

#include "runtime/error/Printable.h"

#include "absl/strings/str_cat.h"

#include <cerrno>
#include <cstdint>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace tercet::os {

absl::StatusOr<Mapping> Mapping::createAnonymous(size_t size) {
  size += -size % kHugePageSize;
  void *address = mmap(nullptr, size + kHugePageSize, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED)
    return absl::ErrnoToStatus(errno, "the system refused");
  size_t skipped = -reinterpret_cast<uintptr_t>(address) % kHugePageSize;
  char *start = static_cast<char *>(address) + skipped;
  munmap(address, skipped);
  munmap(start + size, kHugePageSize - skipped);
  madvise(start, size, MADV_HUGEPAGE);
  return Mapping({start, size});
}

absl::StatusOr<Mapping> Mapping::mapFile(const FileDescriptor &file,
                                         const std::string &path,
                                         Access access) {
  struct stat status{};
  if (fstat(file.get(), &status) != 0)
    return absl::ErrnoToStatus(errno, "cannot read " + quote(path));
  if (!S_ISREG(status.st_mode))
    return absl::InvalidArgumentError(absl::StrCat(
        "cannot read ", quote(path), ": it is not a regular file"));
  size_t size = status.st_size;
  if (size == 0)
    return Mapping();
  int protection = PROT_READ | (access == Access::ReadOnly ? 0 : PROT_WRITE);
  void *address = mmap(nullptr, size, protection, MAP_PRIVATE, file.get(), 0);
  if (address == MAP_FAILED)
    return absl::ErrnoToStatus(errno, "cannot map " + quote(path));
  return Mapping({static_cast<char *>(address), size});
}

absl::StatusOr<Mapping> Mapping::copyFile(const FileDescriptor &file,
                                          const std::string &path,
                                          size_t size) {
  // Not rounded up to a huge page, of which a small file would waste most.
  void *address = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED)
    return absl::ErrnoToStatus(errno, "cannot load " + quote(path));
  Mapping copy({static_cast<char *>(address), size});
  madvise(address, size, MADV_HUGEPAGE);
  for (size_t done = 0; done < size;) {
    ssize_t count = TEMP_FAILURE_RETRY(pread(
        file.get(), &copy.pages[done], size - done, static_cast<off_t>(done)));
    if (count < 0)
      return absl::ErrnoToStatus(errno, "cannot read " + quote(path));
    if (count == 0)
      return absl::DataLossError(quote(path) + " was truncated as it was read");
    done += count;
  }
  mprotect(address, size, PROT_READ);
  return copy;
}

Mapping::~Mapping() {
  if (!pages.empty())
    munmap(pages.data(), pages.size());
}

absl::StatusOr<FileDescriptor> openForReading(const std::string &path) {
  FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file)
    return absl::ErrnoToStatus(errno, "cannot read " + quote(path));
  return file;
}

} // namespace tercet::os
