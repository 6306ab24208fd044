#ifndef TERCET_BACKENDS_VULKAN_DRIVER_DISPATCH_H
#define TERCET_BACKENDS_VULKAN_DRIVER_DISPATCH_H

#include "backends/vulkan/driver/VulkanKernels.h"
#include "runtime/device/Step.h"

#include "absl/container/inlined_vector.h"

namespace tercet::vulkan {

/// What the dispatches of one queue share.
struct Launches {
  /// A `FailureRecord` on the device.
  uint64_t record;
  LaunchLog &log;
  /// Takes the launches and gives their memory, unless it is null.
  Step *step = nullptr;
};

inline uint64_t toAddress(const void *pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

struct Dispatch {
public:
  Dispatch(Stream &stream, const VulkanKernels &kernels, const Launch &request,
           Launches launches)
      : stream(stream), kernels(kernels), request(request), launches(launches) {
  }
  ~Dispatch();

  /// Queues what the kernel's launcher asks for, and waits for nothing.
  absl::Status run();

private:
  template <auto Method, typename... Arguments>
  static void enter(Dispatch *dispatch, Arguments... arguments) noexcept;

  absl::Status allocate(int64_t count, int64_t bitsEach, uint64_t *address);
  absl::Status launch(int64_t entry, int64_t blocks, int64_t threads,
                      int64_t sizes, int64_t wordCount, const int64_t *words);

  Stream &stream;
  const VulkanKernels &kernels;
  const Launch &request;
  Launches launches;
  absl::InlinedVector<DeviceMemory, 4> scratch;
  absl::Status error;
};

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_DRIVER_DISPATCH_H
