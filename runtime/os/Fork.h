#ifndef TERCET_RUNTIME_OS_FORK_H
#define TERCET_RUNTIME_OS_FORK_H

#include "absl/status/status.h"

#include <cstdint>
#include <string_view>

namespace tercet::os {

/// Tells whether the process is still the one that made this object. A child of
/// `fork` has the parent's objects but none of its threads, so waiting for one
/// of those, or for a lock that one held, would never end.
class ForkDetector {
public:
  ForkDetector();

  bool hasForked() const;
  /// In a child, the error that `what`, such as "a model", cannot be used.
  absl::Status check(std::string_view what) const;

private:
  uint64_t forks;
};

} // namespace tercet::os

#endif // TERCET_RUNTIME_OS_FORK_H
