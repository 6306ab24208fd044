#ifndef TERCET_BACKENDS_VULKAN_DRIVER_DISPATCH_H
#define TERCET_BACKENDS_VULKAN_DRIVER_DISPATCH_H

#include "backends/vulkan/driver/VulkanKernels.h"

namespace tercet::vulkan {

struct Launches {
  /// A `FailureRecord` on the device.
  uint64_t record = 0;
  LaunchLog log;
};

struct Dispatch {
public:
  Dispatch(Stream &stream, const VulkanKernels &kernels, const Launch &request,
           Launches &launches)
      : stream(stream), kernels(kernels), request(request), launches(launches) {
  }
  ~Dispatch();

  /// Queues what the kernel's launcher asks for, and waits for nothing.
  absl::Status run(int64_t subgroupSize);

private:
  template <auto Method, typename... Arguments>
  static void enter(Dispatch *dispatch, Arguments... arguments) noexcept;

  absl::Status allocate(int64_t count, int64_t bitsEach, uint64_t *address);
  absl::Status launch(int64_t entry, int64_t blocks, int64_t threads,
                      int64_t sizes, int64_t wordCount, const int64_t *words);

  Stream &stream;
  const VulkanKernels &kernels;
  const Launch &request;
  Launches &launches;
  std::vector<uint64_t> scratch;
  absl::Status error;
};

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_DRIVER_DISPATCH_H
