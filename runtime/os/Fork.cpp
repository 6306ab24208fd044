#include "runtime/os/Fork.h"

#include "absl/strings/str_cat.h"

#include <pthread.h>

namespace tercet::os {

/// How many forks lie between the first process and this one. Unlike getpid,
/// reading it takes no system call.
static uint64_t forkCount = 0;

ForkDetector::ForkDetector() : forks(forkCount) {
  [[maybe_unused]] static int registered =
      pthread_atfork(nullptr, nullptr, [] { ++forkCount; });
}

bool ForkDetector::hasForked() const { return forks != forkCount; }

absl::Status ForkDetector::check(std::string_view what) const {
  if (!hasForked())
    return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat(what, " does not survive fork; open it only in the new "
                         "process, or start that with exec or spawn"));
}

} // namespace tercet::os
