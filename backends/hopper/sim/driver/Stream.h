#ifndef TERCET_BACKENDS_HOPPER_SIM_DRIVER_STREAM_H
#define TERCET_BACKENDS_HOPPER_SIM_DRIVER_STREAM_H

#include "backends/hopper/sim/Fault.h"
#include "backends/hopper/sim/machine/Footprint.h"

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

namespace tercet::sim {

class Stream;

/// Of work that meets another stream's, as NCCL's does. The later is the worse.
enum class Readiness : uint8_t { Ready, AwaitsProcess, Stuck };

/// The end of a stream's work at some moment.
struct Marker {
  bool isReached() const;
  /// Runs the work up to it, and only what that waits for.
  void reach() const;
  /// Likewise, but stops at work that is not ready.
  Readiness approach() const;

  std::shared_ptr<Stream> stream;
  uint64_t position = 0;
};

/// No work runs until the host waits for it, or for work that does.
class Stream : public std::enable_shared_from_this<Stream> {
public:
  struct Work {
    std::function<void()> run;
    std::vector<Marker> after;
    /// Only a launch has one.
    std::shared_ptr<Activity> activity;
    /// If set, it says whether the work can run, and may run that of others.
    std::function<Readiness()> poll;
  };

  /// The first fault of any stream of a context goes to its `failure`, and
  /// from then on none of their work runs.
  Stream(std::shared_ptr<std::optional<Fault>> failure, bool isBlocking)
      : failure(std::move(failure)), isBlocking(isBlocking) {}

  void add(Work work);
  Marker mark() { return {shared_from_this(), finished + queue.size()}; }
  /// Does nothing unless that work is ready.
  Readiness runNext();
  /// Null unless the last of the work that has yet to run is a launch.
  std::shared_ptr<Activity> findLastLaunch() const {
    return queue.empty() ? nullptr : queue.back().activity;
  }

  const std::shared_ptr<std::optional<Fault>> failure;
  /// Whether it is ordered with the context's default stream.
  const bool isBlocking;
  uint64_t finished = 0;
  /// Grows with each addition to any stream.
  uint64_t lastAddition = 0;

private:
  std::deque<Work> queue;
  bool isPolling = false;
};

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_DRIVER_STREAM_H
