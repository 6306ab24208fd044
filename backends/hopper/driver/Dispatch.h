#ifndef TERCET_BACKENDS_HOPPER_DRIVER_DISPATCH_H
#define TERCET_BACKENDS_HOPPER_DRIVER_DISPATCH_H

#include "backends/hopper/driver/EntryCall.h"
#include "runtime/device/Step.h"

namespace tercet::hopper {

/// What the dispatches of one queue share.
struct Launches {
  /// A `FailureRecord` on the device.
  uint64_t record;
  LaunchLog &log;
  /// Takes the launches and gives their memory, unless it is null.
  Step *step = nullptr;
  /// Tensor maps that have been encoded, by the bytes of their requests.
  std::map<std::string, CUtensorMap, std::less<>> maps;
};

struct Dispatch {
public:
  /// Queues what the kernel's launcher asks for, and waits for nothing.
  static absl::Status run(Gpu &gpu, const HopperKernels::Kernel &kernel,
                          Launches &launches, const Launch &launch);

private:
  Dispatch(Gpu &gpu, const HopperKernels::Kernel &kernel, Launches &launches,
           LaunchLog::Origin origin)
      : gpu(gpu), kernel(kernel), launches(launches), origin(origin) {}

  template <auto Method, typename... Arguments>
  static void enter(Dispatch *dispatch, Arguments... arguments) noexcept;

  absl::Status allocate(int64_t count, int64_t bitsEach, void **address);
  absl::Status encode(const TensorMapRequest &request, CUtensorMap &map) const;
  absl::Status mapTensor(int64_t slot, const TensorMapRequest *request);
  absl::Status launch(int64_t entry, int64_t blocks, int64_t threads,
                      int64_t blocksPerCluster, int64_t wordCount,
                      const int64_t *words);

  CUtensorMap maps[TensorMapRequest::kSlots]{};
  Gpu &gpu;
  const HopperKernels::Kernel &kernel;
  Launches &launches;
  LaunchLog::Origin origin;
  absl::InlinedVector<DeviceMemory, 4> scratch;
  absl::Status error;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_DRIVER_DISPATCH_H
