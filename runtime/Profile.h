#ifndef TERCET_RUNTIME_PROFILE_H
#define TERCET_RUNTIME_PROFILE_H

#include <chrono>
#include <cstdint>
#include <vector>

namespace tercet {

struct KernelTime {
  int64_t launches = 0;
  std::chrono::nanoseconds total{};
};

/// By kernel ordinal. Calls add to it, and wait for each kernel to do so.
using Profile = std::vector<KernelTime>;

} // namespace tercet

#endif // TERCET_RUNTIME_PROFILE_H
