#include "backends/hopper/sim/driver/Stream.h"

#include <thread>

namespace tercet::sim {

bool Marker::isReached() const {
  return !stream || stream->finished >= position;
}

Readiness Marker::approach() const {
  while (!isReached())
    if (Readiness next = stream->runNext(); next != Readiness::Ready)
      return next;
  return Readiness::Ready;
}

void Marker::reach() const {
  for (Readiness last{}; (last = approach()) != Readiness::Ready;)
    if (last == Readiness::AwaitsProcess)
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    else
      *stream->failure = {CUDA_ERROR_LAUNCH_TIMEOUT,
                          "deadlock: a send or a receive of NCCL waits for a "
                          "peer that never comes to it"};
}

void Stream::add(Work work) {
  static uint64_t additions = 0;
  lastAddition = ++additions;
  queue.push_back(std::move(work));
}

Readiness Stream::runNext() {
  if (queue.front().poll && !*failure) {
    if (std::exchange(isPolling, true))
      return Readiness::Stuck;
    Readiness readiness = queue.front().poll();
    isPolling = false;
    if (readiness != Readiness::Ready)
      return readiness;
  }
  Work work = std::move(queue.front());
  queue.pop_front();
  for (const Marker &marker : work.after)
    marker.reach();
  try {
    if (work.run && !*failure)
      work.run();
  } catch (const Fault &fault) {
    *failure = fault;
  } catch (const std::bad_alloc &) {
    *failure = {CUDA_ERROR_OUT_OF_MEMORY,
                "the simulator's host is out of memory"};
  }
  ++finished;
  return Readiness::Ready;
}

} // namespace tercet::sim
