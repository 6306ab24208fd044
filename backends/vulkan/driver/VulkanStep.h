#ifndef TERCET_BACKENDS_VULKAN_DRIVER_VULKANSTEP_H
#define TERCET_BACKENDS_VULKAN_DRIVER_VULKANSTEP_H

#include "backends/vulkan/driver/Dispatch.h"

namespace tercet::vulkan {

class VulkanStep final : public Step {
public:
  static absl::StatusOr<std::shared_ptr<Step>>
  create(Device &device, Stream &stream, const VulkanKernels &kernels);
  ~VulkanStep() override;

  absl::Status launch(const Kernels &, const Launch &launch) override;

private:
  class CommandRecording;

  VulkanStep(Device &device, Stream &stream, const VulkanKernels &kernels)
      : Step(device), gpu(kernels.gpu), stream(stream), kernels(kernels) {}

  std::unique_ptr<Recording> createRecording() override;
  absl::Status wait(size_t slot) override { return stream.waitFor(ends[slot]); }
  absl::Status explain(std::span<const char> failureRecord) const override;
  uint64_t getEpoch() const override { return stream.getEpoch(); }

  const Gpu &gpu;
  Stream &stream;
  const VulkanKernels &kernels;
  VkCommandPool pool = nullptr;
  /// For each slot: its staging buffer, and when its last batch ends.
  std::array<Allocation, 2> buffers;
  std::array<uint64_t, 2> ends{};
};

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_DRIVER_VULKANSTEP_H
