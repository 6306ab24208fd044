#ifndef TERCET_RUNTIME_TESTING_FILES_H
#define TERCET_RUNTIME_TESTING_FILES_H

#include "runtime/artifact/Contents.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

namespace tercet::fake {

inline artifact::Blob makeBlob(std::string bytes) {
  return {bytes.size(), [bytes = std::move(bytes)](std::span<char> to) {
            std::ranges::copy(bytes, to.begin());
          }};
}

/// A path in the test's directory that has not been given out before.
inline std::string makeTemporaryPath() {
  static int count = 0;
  return std::getenv("TEST_TMPDIR") + ("/" + std::to_string(count++));
}

inline std::string readFile(const std::string &path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path).rdbuf();
  return bytes.str();
}

} // namespace tercet::fake

#endif // TERCET_RUNTIME_TESTING_FILES_H
