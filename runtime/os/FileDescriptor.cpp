#include "runtime/os/FileDescriptor.h"

#include <cerrno>
#include <unistd.h>

namespace tercet::os {

bool FileDescriptor::writeAll(std::string_view bytes) const {
  while (!bytes.empty()) {
    ssize_t written =
        TEMP_FAILURE_RETRY(::write(number, bytes.data(), bytes.size()));
    if (written < 0)
      return false;
    bytes.remove_prefix(written);
  }
  return true;
}

bool FileDescriptor::close() {
  return number < 0 || ::close(std::exchange(number, -1)) == 0;
}

} // namespace tercet::os
