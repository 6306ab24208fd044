#ifndef TERCET_RUNTIME_OS_MAPPING_H
#define TERCET_RUNTIME_OS_MAPPING_H

#include "runtime/os/FileDescriptor.h"

#include "absl/status/statusor.h"

#include <span>
#include <string>
#include <utility>

namespace tercet::os {

/// Owns pages of the address space. Moving it leaves them where they are.
class Mapping {
public:
  static constexpr size_t kHugePageSize = size_t{2} << 20;

  enum class Access { ReadOnly, CopyOnWrite };

  /// Zeroed memory that starts on a huge page and is not yet resident.
  static absl::StatusOr<Mapping> createAnonymous(size_t size);

  /// All of a regular file, which `path` names in errors.
  static absl::StatusOr<Mapping>
  mapFile(const FileDescriptor &file, const std::string &path, Access access);

  /// A read-only copy of a file's first `size` bytes, in the process's own
  /// memory. Nothing that then happens to the file can reach it.
  static absl::StatusOr<Mapping> copyFile(const FileDescriptor &file,
                                          const std::string &path, size_t size);

  Mapping() = default;
  Mapping(Mapping &&other) noexcept : pages(std::exchange(other.pages, {})) {}
  Mapping &operator=(Mapping &&other) noexcept {
    std::swap(pages, other.pages);
    return *this;
  }
  ~Mapping();

  std::span<char> getBytes() const { return pages; }

private:
  explicit Mapping(std::span<char> pages) : pages(pages) {}

  std::span<char> pages;
};

/// Never blocks, even if `path` is a pipe that nobody writes to.
absl::StatusOr<FileDescriptor> openForReading(const std::string &path);

} // namespace tercet::os

#endif // TERCET_RUNTIME_OS_MAPPING_H
