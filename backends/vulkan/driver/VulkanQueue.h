#ifndef TERCET_BACKENDS_VULKAN_DRIVER_VULKANQUEUE_H
#define TERCET_BACKENDS_VULKAN_DRIVER_VULKANQUEUE_H

#include "backends/vulkan/driver/Dispatch.h"

namespace tercet::vulkan {

/// Only `finish` waits, and only it reports a check that failed on the GPU.
class VulkanQueue final : public Queue {
public:
  static absl::StatusOr<std::unique_ptr<Queue>> create(Stream &stream);
  ~VulkanQueue() override { stream.free(record); }

  absl::Status launch(const Kernels &kernels, const Launch &launch) override;
  absl::Status copy(DeviceMemory from, void *to) override {
    return stream.copy(toAddress(from.address), toAddress(to), from.size);
  }
  absl::Status zero(DeviceMemory memory) override {
    return fill(toAddress(memory.address), memory.size, 0);
  }
  absl::Status finish() override;

private:
  VulkanQueue(Stream &stream, uint64_t record)
      : stream(stream), record(record) {}
  absl::Status fill(uint64_t address, size_t size, uint8_t byte);

  Stream &stream;
  uint64_t record;
  LaunchLog log;
  /// Otherwise the next launch clears it first.
  bool isRecordClear = false;
  /// Those of the launches.
  const VulkanKernels *launched = nullptr;
};

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_DRIVER_VULKANQUEUE_H
