#ifndef TERCET_BACKENDS_HOPPER_DRIVER_DISPATCH_H
#define TERCET_BACKENDS_HOPPER_DRIVER_DISPATCH_H

#include "backends/hopper/driver/HopperKernels.h"

namespace tercet::hopper {

/// The launches of a queue since it last finished.
struct Launches {
  /// A `FailureRecord` on the device.
  void *record = nullptr;
  uint64_t count = 0;
  bool canHaveFailed = false;
};

struct Dispatch {
public:
  /// Queues what the kernel's launcher asks for, and waits for nothing.
  static absl::Status run(Gpu &gpu, const HopperKernels::Kernel &kernel,
                          Launches &launches, std::span<void *const> buffers,
                          std::span<const int64_t> scalars);

private:
  Dispatch(Gpu &gpu, const HopperKernels::Kernel &kernel, Launches &launches)
      : gpu(gpu), kernel(kernel), launches(launches) {}

  template <auto Method, typename... Arguments>
  static void enter(Dispatch *dispatch, Arguments... arguments) noexcept;

  absl::Status allocate(int64_t count, int64_t bitsEach, void **address);
  absl::Status mapTensor(int64_t slot, const TensorMapRequest *request);
  absl::Status launch(int64_t entry, int64_t blocks, int64_t threads,
                      int64_t blocksPerCluster, int64_t wordCount,
                      const int64_t *words);

  CUtensorMap maps[TensorMapRequest::kSlots]{};
  Gpu &gpu;
  const HopperKernels::Kernel &kernel;
  Launches &launches;
  std::vector<void *> scratch;
  absl::Status error;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_DRIVER_DISPATCH_H
