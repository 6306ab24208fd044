#ifndef TERCET_RUNTIME_BINDING_H
#define TERCET_RUNTIME_BINDING_H

#include "runtime/Program.h"
#include "runtime/device/DeviceList.h"
#include "runtime/device/Network.h"
#include "runtime/os/Fork.h"

#include <memory>
#include <vector>

namespace tercet {

/// One logical device of a program: an open device that holds the program's
/// kernels and its own share of the weights.
struct Binding {
  /// Gives the one that another session of the program has, if the driver
  /// shares devices, so that a GPU holds the weights once.
  static absl::StatusOr<std::shared_ptr<const Binding>>
  get(const Program &program, size_t logicalDevice, DeviceId id,
      const DeviceOptions &options);

  /// For a device of another rank. It knows the sizes of the weights, and reads
  /// none of them. Only rank 0 then gives it a `device`.
  static absl::StatusOr<std::shared_ptr<Binding>>
  describeRemote(const Program &program, size_t logicalDevice, DeviceId id);

  ~Binding();

  /// Set if the device is another process's.
  std::optional<int> remoteRank;
  /// The variant that the device runs.
  const artifact::Executable *executable = nullptr;
  std::shared_ptr<Device> device;
  /// What transfers go through. It may be the device itself.
  std::shared_ptr<Device> copier;
  /// Null unless the device can join a network.
  std::shared_ptr<Endpoint> endpoint;
  std::unique_ptr<Kernels> kernels;
  /// By slot; those of other devices hold nothing. Borrowed from the program's
  /// file if the device can read that.
  std::vector<Tensor> constants;
  os::ForkDetector fork;
};

using Bindings = std::span<const std::shared_ptr<const Binding>>;

} // namespace tercet

#endif // TERCET_RUNTIME_BINDING_H
