#ifndef TERCET_RUNTIME_DEVICE_LAUNCHLOG_H
#define TERCET_RUNTIME_DEVICE_LAUNCHLOG_H

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace tercet {

/// The launches that a GPU's queue has made since it last finished. The GPU
/// reports a failed check by its launch's number, and this says whose that was.
class LaunchLog {
public:
  struct Origin {
    size_t kernel;
    /// As in `Launch`.
    const char *blamed;
    int64_t position = 0;
  };

  /// Gives the number of a new launch, from 1.
  uint64_t add(Origin origin, bool canFail) {
    if (canFail)
      fallible.push_back({count + 1, origin});
    return ++count;
  }

  bool canHaveFailed() const { return !fallible.empty(); }
  /// The queue should finish before it launches more, to keep the log short and
  /// its numbers within 32 bits.
  bool isFull() const { return count >= 1 << 20; }

  /// Null if no launch of that number can fail.
  const Origin *find(uint64_t number) const {
    auto found = std::ranges::find(fallible, number, &Entry::number);
    return found == fallible.end() ? nullptr : &found->origin;
  }

  void clear() {
    count = 0;
    fallible.clear();
  }

private:
  struct Entry {
    uint64_t number;
    Origin origin;
  };

  uint64_t count = 0;
  std::vector<Entry> fallible;
};

} // namespace tercet

#endif // TERCET_RUNTIME_DEVICE_LAUNCHLOG_H
