#ifndef TERCET_RUNTIME_TRANSPORT_H
#define TERCET_RUNTIME_TRANSPORT_H

#include "runtime/device/Device.h"

#include <memory>

namespace tercet {

/// Moves bytes between logical devices. The threads of all copy queues call it,
/// and it is done on return.
class Transport {
public:
  struct End {
    size_t logicalDevice;
    Device &device;
    DeviceMemory memory;
  };

  virtual ~Transport() = default;

  /// The two have the same size, which is not 0. `executor` is one of them: the
  /// end whose queue runs the transfer.
  virtual absl::Status move(const End &from, const End &to,
                            const End &executor) = 0;
};

/// For devices of this process. It copies directly where one end is host memory
/// or the two are peers, and otherwise through host memory.
std::shared_ptr<Transport> createLocalTransport();

} // namespace tercet

#endif // TERCET_RUNTIME_TRANSPORT_H
