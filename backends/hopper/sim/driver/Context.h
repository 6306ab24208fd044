#ifndef TERCET_BACKENDS_HOPPER_SIM_DRIVER_CONTEXT_H
#define TERCET_BACKENDS_HOPPER_SIM_DRIVER_CONTEXT_H

#include "backends/hopper/sim/driver/Stream.h"

namespace tercet::sim {

class Context {
public:
  explicit Context(int device);

  std::shared_ptr<Stream> addStream(bool isBlocking);
  /// Orders the work as the default stream's rules say.
  void enqueue(Stream &stream, Stream::Work work);
  /// The stream with the newest work goes first, so that a missing wait shows.
  void finishWork();
  /// Throws the fault that some work has had, now and ever after.
  void checkHealth() const;

  const int device;
  /// A bit for each device whose memory its kernels may use.
  uint64_t peers;
  const std::shared_ptr<std::optional<Fault>> failure;
  const std::shared_ptr<Stream> defaultStream;

private:
  /// A destroyed one stays until its work is done.
  std::vector<std::shared_ptr<Stream>> streams;
};

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_DRIVER_CONTEXT_H
