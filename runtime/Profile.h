// What a caller may ask to have measured. Calls add to these, and wait for each
// kernel to do so.

#ifndef TERCET_RUNTIME_PROFILE_H
#define TERCET_RUNTIME_PROFILE_H

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

namespace tercet {

struct KernelTime {
  int64_t launches = 0;
  std::chrono::nanoseconds total{};
};

struct Profile {
  /// By ordinal.
  std::vector<KernelTime> kernels;
  int64_t allocations = 0;
  /// Within a device, by the runtime and not by a kernel.
  size_t copiedBytes = 0;
  size_t transferredBytes = 0;
  /// The most that any one call has held in its own buffers, results included,
  /// on all devices together, in the order of the program.
  size_t peakBytes = 0;
};

/// A launch, a transfer, or a copy within a device.
struct Event {
  /// As `abi::getQueue` numbers them.
  size_t queue = 0;
  std::optional<size_t> kernel;
  /// These describe what is not a launch.
  size_t source = 0;
  size_t target = 0;
  size_t bytes = 0;
  std::chrono::steady_clock::time_point start;
  std::chrono::nanoseconds duration{};
};

using Trace = std::vector<Event>;

} // namespace tercet

#endif // TERCET_RUNTIME_PROFILE_H
