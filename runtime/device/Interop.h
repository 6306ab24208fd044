#ifndef TERCET_RUNTIME_DEVICE_INTEROP_H
#define TERCET_RUNTIME_DEVICE_INTEROP_H

#include "absl/status/status.h"

#include <cstdint>
#include <utility>

namespace tercet {

/// Of a GPU whose memory other libraries of the process can use as it is. A
/// stream is a number, as in DLPack.
class Interop {
public:
  virtual ~Interop() = default;

  /// DLPack's type of device, and its ordinal.
  virtual std::pair<int, int> getPlace() const = 0;
  /// The one that orders all of this device's work.
  virtual intptr_t getStream() const = 0;
  /// Has `stream` wait for all that this device has been given.
  virtual absl::Status holdBack(intptr_t stream) = 0;
  /// Waits for every stream, those of other libraries too.
  virtual absl::Status awaitAllStreams() = 0;
};

} // namespace tercet

#endif // TERCET_RUNTIME_DEVICE_INTEROP_H
