#ifndef TERCET_BACKENDS_VULKAN_DRIVER_DISPATCH_H
#define TERCET_BACKENDS_VULKAN_DRIVER_DISPATCH_H

#include "backends/vulkan/driver/VulkanKernels.h"

namespace tercet::vulkan {

/// The launches of a queue since it last finished.
struct Launches {
  /// A `FailureRecord` on the device.
  uint64_t record = 0;
  uint32_t count = 0;
  bool canHaveFailed = false;
};

struct Dispatch {
public:
  Dispatch(Stream &stream, const VulkanKernels &kernels, size_t ordinal,
           Launches &launches)
      : stream(stream), kernels(kernels), ordinal(ordinal), launches(launches) {
  }
  ~Dispatch();

  /// Queues what the kernel's launcher asks for, and waits for nothing.
  absl::Status run(std::span<void *const> buffers,
                   std::span<const int64_t> scalars, int64_t subgroupSize);

private:
  template <auto Method, typename... Arguments>
  static void enter(Dispatch *dispatch, Arguments... arguments) noexcept;

  absl::Status allocate(int64_t count, int64_t bitsEach, uint64_t *address);
  absl::Status launch(int64_t entry, int64_t blocks, int64_t threads,
                      int64_t sizes, int64_t wordCount, const int64_t *words);

  Stream &stream;
  const VulkanKernels &kernels;
  size_t ordinal;
  Launches &launches;
  std::vector<uint64_t> scratch;
  absl::Status error;
};

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_DRIVER_DISPATCH_H
