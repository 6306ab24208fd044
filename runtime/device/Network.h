#ifndef TERCET_RUNTIME_DEVICE_NETWORK_H
#define TERCET_RUNTIME_DEVICE_NETWORK_H

#include "absl/status/statusor.h"

#include <memory>
#include <span>
#include <string>

namespace tercet {

/// Moves bytes between GPUs in the order of their queues, with no wait by the
/// host, as NCCL does. Its members are a session's logical devices, and may be
/// in several processes. Any thread may use it.
class Network {
public:
  struct Message {
    size_t source, target;
    /// Null at an end that is in another process.
    const void *from;
    void *to;
    size_t size;
  };

  virtual ~Network() = default;

  /// Queues the messages as one step of each member that they concern. All
  /// processes must give their parts of the same steps, in the same order.
  virtual absl::Status exchange(std::span<const Message> messages) = 0;
  /// Frees queues that wait for a process that has stopped. Nothing more can be
  /// exchanged.
  virtual void abort() = 0;
};

/// A device's way into networks. It must not outlive the device.
class Endpoint {
public:
  virtual ~Endpoint() = default;

  /// The same for two only if they are one GPU, which a network can have once.
  virtual std::string getAddress() const = 0;
  /// Gives a new name, by which the members of a network find each other.
  virtual absl::StatusOr<std::string> nameNetwork() const = 0;
  /// `members` are of this driver, or null if in another process, which must
  /// connect too.
  virtual absl::StatusOr<std::unique_ptr<Network>>
  connect(const std::string &name,
          std::span<Endpoint *const> members) const = 0;
};

} // namespace tercet

#endif // TERCET_RUNTIME_DEVICE_NETWORK_H
