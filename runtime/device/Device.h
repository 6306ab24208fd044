// What a back end implements to run artifacts: a Driver opens Devices, a Device
// holds memory and Kernels, and a Queue orders the work of one call.

#ifndef TERCET_RUNTIME_DEVICE_DEVICE_H
#define TERCET_RUNTIME_DEVICE_DEVICE_H

#include "runtime/artifact/Contents.h"

#include "absl/status/statusor.h"

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tercet {

/// Bytes in a device's address space, which the host may not be able to touch.
struct DeviceMemory {
  void *address = nullptr;
  size_t size = 0;
};

/// An executable, loaded. Only the queues of its device know what is inside.
class Kernels {
public:
  virtual ~Kernels() = default;
};

/// One run of a kernel.
struct Launch {
  size_t kernel = 0;
  std::span<void *const> buffers;
  std::span<const int64_t> scalars;
  /// For `toStatus`, should a check fail. It outlives the queue's `finish`.
  const char *blamed = nullptr;
  /// Roughly how long it takes, as a number of operations on floats. Only for a
  /// device that does not share the host's memory.
  double cost = 0;
  /// Its place in the order of the call's work on all devices.
  int64_t position = 0;
};

/// Runs work in the order given. One thread uses a queue at a time.
class Queue {
public:
  virtual ~Queue() = default;

  virtual absl::Status launch(const Kernels &kernels, const Launch &launch) = 0;
  virtual absl::Status copy(DeviceMemory from, void *to) = 0;
  virtual absl::Status zero(DeviceMemory memory) = 0;
  /// Returns when everything given so far is done.
  virtual absl::Status finish() = 0;

  // Only for a device that has an endpoint.

  /// Whether `finish` would return at once.
  virtual bool isIdle() { return true; }
  /// That of the launch whose failed check the last `finish` gave, if it did.
  virtual std::optional<int64_t> getFailedPosition() const {
    return std::nullopt;
  }
};

class Endpoint;
class Interop;
class Step;

/// Safe to use from several threads. It outlives its queues and kernels.
class Device {
public:
  virtual ~Device() = default;

  /// For people: which device this is and how it is set up.
  virtual std::string describe() const = 0;

  /// Whether kernels can use the host's addresses, which saves copies.
  virtual bool sharesHostMemory() const = 0;

  /// Uninitialised and aligned to 64 bytes or more, even if `size` is 0.
  virtual absl::StatusOr<DeviceMemory> allocate(size_t size) = 0;
  virtual void free(DeviceMemory memory) = 0;

  /// These are done on return. They follow all calls that have returned, and
  /// need not wait for any other.
  virtual absl::Status upload(const void *from, DeviceMemory to) = 0;
  virtual absl::Status download(DeviceMemory from, void *to) = 0;

  /// Another way to the same memory, whose copies do not line up behind this
  /// device's kernels, or null. What it allocates and fills may be freed here.
  virtual absl::StatusOr<std::shared_ptr<Device>> openCopier() {
    return nullptr;
  }

  /// Copies without host memory, and is done on return. This is one of the two
  /// devices. Nothing if they are not peers.
  virtual std::optional<absl::Status> copyBetweenPeers(Device & /*source*/,
                                                       DeviceMemory /*from*/,
                                                       Device & /*target*/,
                                                       void * /*to*/) {
    return std::nullopt;
  }

  /// Null if it can join no network (Network.h).
  virtual absl::StatusOr<std::shared_ptr<Endpoint>> openEndpoint() {
    return nullptr;
  }

  /// Null if no other library can address its memory.
  virtual Interop *getInterop() { return nullptr; }

  /// Refuses an executable that needs a feature that the device lacks, with the
  /// code `kFailedPrecondition`.
  virtual absl::StatusOr<std::unique_ptr<Kernels>>
  load(const artifact::Executable &executable, size_t kernelCount) = 0;

  virtual absl::StatusOr<std::unique_ptr<Queue>> createQueue() = 0;
  /// A queue that replays calls of `kernels` (Step.h), or null.
  virtual absl::StatusOr<std::shared_ptr<Step>>
  createStep(const Kernels & /*kernels*/) {
    return nullptr;
  }
  /// Waits for calls that have returned before the device was done.
  virtual absl::Status synchronize() { return absl::OkStatus(); }
};

struct DeviceOptions {
  static constexpr int kMaxThreads = 1024;

  /// Host threads that run kernels, the caller's included. 0 means one for each
  /// CPU that the caller's affinity allows, divided among `siblings`.
  int threads = 0;
  /// How many logical devices the driver is opening for the same program.
  int siblings = 1;
};

class Driver {
public:
  virtual ~Driver() = default;

  /// As in `--device NAME`.
  virtual std::string_view getName() const = 0;
  /// As in `--target NAME`: the executables that its devices run.
  virtual std::string_view getTarget() const = 0;

  /// Whether sessions of one program should use one `Device` between them, as
  /// they must to share its copy of the weights. `open` then ignores its
  /// options.
  virtual bool sharesDevices() const { return false; }

  /// Describes each device, by ordinal, or says why there is none.
  virtual absl::StatusOr<std::vector<std::string>> listDevices() const = 0;

  /// `ordinal` is one that `listDevices` gave.
  virtual absl::StatusOr<std::shared_ptr<Device>>
  open(size_t ordinal, const DeviceOptions &options) const = 0;
};

} // namespace tercet

#endif // TERCET_RUNTIME_DEVICE_DEVICE_H
