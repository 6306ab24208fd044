#ifndef TERCET_RUNTIME_OS_FILEDESCRIPTOR_H
#define TERCET_RUNTIME_OS_FILEDESCRIPTOR_H

#include <string_view>
#include <utility>

namespace tercet::os {

/// Owns a descriptor, or nothing if it is negative.
class FileDescriptor {
public:
  explicit FileDescriptor(int number) : number(number) {}
  FileDescriptor(FileDescriptor &&other) noexcept
      : number(std::exchange(other.number, -1)) {}
  ~FileDescriptor() { (void)close(); }

  int get() const { return number; }
  explicit operator bool() const { return number >= 0; }

  /// These return false with `errno` set.
  [[nodiscard]] bool writeAll(std::string_view bytes) const;
  [[nodiscard]] bool close();

private:
  int number;
};

} // namespace tercet::os

#endif // TERCET_RUNTIME_OS_FILEDESCRIPTOR_H
