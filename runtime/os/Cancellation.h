// Stopping a call that is under way.
//
// The runtime looks for a request between commands and while it waits. Compiled
// code never looks, since that would slow its loops, and one loop may run for
// hours. A watchdog thread therefore signals the threads of a call that is slow
// to stop. If the signal finds one in compiled code, which holds no lock and
// owns nothing, the thread jumps out of it. Otherwise the watchdog tries again.

#ifndef TERCET_RUNTIME_OS_CANCELLATION_H
#define TERCET_RUNTIME_OS_CANCELLATION_H

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

#include <atomic>
#include <span>

namespace tercet::os {

/// A request to stop, which any thread may make.
class Cancellation {
public:
  Cancellation() = default;
  Cancellation(const Cancellation &) = delete;
  ~Cancellation();

  /// Returns at once, and is safe in a signal handler.
  void request();
  bool isRequested() const { return requested; }
  /// For reuse, once no thread works under it.
  void reset() { requested = false; }

private:
  std::atomic<bool> requested = false;
};

/// While this exists, the thread works under `cancellation`, which may be null.
class CancellationScope {
public:
  /// The first one in a process starts a thread, and throws if it cannot.
  explicit CancellationScope(const Cancellation *cancellation);
  CancellationScope(const CancellationScope &) = delete;
  ~CancellationScope();

private:
  const Cancellation *outer;
};

/// What this thread works under, or null.
const Cancellation *getCancellation();

/// An error of code `kCancelled` if that has been requested.
absl::Status checkCancellation();

/// Calls `body`, which calls into the compiled `code`. Returns false if this
/// thread's cancellation stopped it, which may happen between any two
/// instructions of `code`. No destructor runs then, so `body` must own nothing.
bool runStoppably(std::span<const char> code, absl::FunctionRef<void()> body);

} // namespace tercet::os

#endif // TERCET_RUNTIME_OS_CANCELLATION_H
