#include "backends/hopper/sim/driver/Stream.h"

namespace tercet::sim {

bool Marker::isReached() const {
  return !stream || stream->finished >= position;
}

void Marker::reach() const {
  while (!isReached())
    stream->runNext();
}

void Stream::add(Work work) {
  static uint64_t additions = 0;
  lastAddition = ++additions;
  queue.push_back(std::move(work));
}

void Stream::runNext() {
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
}

} // namespace tercet::sim
