#ifndef TERCET_BACKENDS_HOPPER_SIM_MACHINE_FOOTPRINT_H
#define TERCET_BACKENDS_HOPPER_SIM_MACHINE_FOOTPRINT_H

#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace tercet::sim {

/// The bytes of global memory that some work has read and written.
class Footprint {
public:
  /// `bytes` is where the simulator keeps them.
  void add(const char *bytes, uint64_t size, bool isWrite);
  /// Whether one of the two writes a byte that the other uses.
  bool conflictsWith(const Footprint &other) const;

private:
  /// A bit for each of its bytes.
  struct Line {
    uint64_t used = 0, written = 0;
  };

  std::unordered_map<uintptr_t, Line> lines;
};

/// What one launch or copy does, as far as work that may overlap it must know.
/// Work runs one at a time, so a race is found by comparing these afterwards.
struct Activity {
  /// Lets this launch start before `last` has ended.
  void startDuring(const std::shared_ptr<Activity> &last);
  /// Throws if it has met those launches before its `griddepcontrol.wait`.
  void checkEarlyAccesses() const;

  void add(const char *bytes, uint64_t size, bool isWrite, bool hasWaited) {
    if (isWatched)
      all.add(bytes, size, isWrite);
    if (!hasWaited && !overlapped.empty())
      early.add(bytes, size, isWrite);
  }

  std::string name;
  /// Whether `all` is kept, which takes time.
  bool isWatched = false;
  /// It let the next launch start when one of its blocks had not yet waited.
  bool releasesEarly = false;
  Footprint all, early;
  /// The launch that it may start during, and then those that that one might.
  std::vector<std::shared_ptr<Activity>> overlapped;
};

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_MACHINE_FOOTPRINT_H
