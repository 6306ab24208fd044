// What a caller may ask to have measured. Calls add to these, and wait for each
// kernel to do so.

#ifndef TERCET_RUNTIME_PROFILE_H
#define TERCET_RUNTIME_PROFILE_H

#include "runtime/device/Device.h"

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace tercet {

/// A launch, as it is about to run or when it has.
struct WatchedLaunch {
  size_t site;
  bool hasRun;
  Device &device;
  std::span<const DeviceMemory> buffers;
  std::span<const int64_t> scalars;
};

struct SiteTime {
  int64_t launches = 0;
  std::chrono::nanoseconds total{};
};

struct Event;

struct Profile {
  void add(const Event &event);

  /// As the artifact's are numbered.
  std::vector<SiteTime> sites;
  int64_t allocations = 0;
  /// Within a device, by the runtime and not by a kernel.
  size_t copiedBytes = 0;
  size_t transferredBytes = 0;
  /// The most that any one call has held in its own buffers, results included,
  /// on all devices together, in the order of the program.
  size_t peakBytes = 0;
  /// If set, it may read each launch's buffers, and its error ends the call. No
  /// two threads call it at once.
  std::function<absl::Status(const WatchedLaunch &)> watch;
};

/// A launch, a transfer, or a copy within a device.
struct Event {
  /// As `abi::getQueue` numbers them.
  size_t queue = 0;
  /// These describe a launch. `heldBytes` is counted as `Profile::peakBytes`
  /// is.
  std::optional<size_t> site;
  std::vector<int64_t> scalars;
  size_t heldBytes = 0;
  /// These describe what is not a launch.
  size_t source = 0;
  size_t target = 0;
  size_t bytes = 0;
  std::chrono::steady_clock::time_point start;
  std::chrono::nanoseconds duration{};
};

inline void Profile::add(const Event &event) {
  if (event.site) {
    sites[*event.site].total += event.duration;
    ++sites[*event.site].launches;
  } else {
    (event.source == event.target ? copiedBytes : transferredBytes) +=
        event.bytes;
  }
}

using Trace = std::vector<Event>;

} // namespace tercet

#endif // TERCET_RUNTIME_PROFILE_H
