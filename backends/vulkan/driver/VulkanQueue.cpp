#include "backends/vulkan/driver/VulkanQueue.h"

namespace tercet::vulkan {

absl::StatusOr<std::unique_ptr<Queue>>
VulkanQueue::create(Stream &stream, int64_t subgroupSize) {
  ABSL_ASSIGN_OR_RETURN(uint64_t record,
                        stream.allocate(sizeof(FailureRecord)));
  std::unique_ptr<VulkanQueue> queue(
      new VulkanQueue(stream, subgroupSize, record));
  ABSL_RETURN_IF_ERROR(queue->clearRecord());
  return queue;
}

absl::Status VulkanQueue::launch(const Kernels &kernels, size_t ordinal,
                                 std::span<void *const> buffers,
                                 std::span<const int64_t> scalars) {
  launched = &static_cast<const VulkanKernels &>(kernels);
  return Dispatch(stream, *launched, ordinal, launches)
      .run(buffers, scalars, subgroupSize);
}

/// Vulkan's own fill takes only whole words.
absl::Status VulkanQueue::fill(uint64_t address, size_t size, uint8_t byte) {
  return stream.upload(std::vector(size, byte).data(), address, size);
}

absl::Status VulkanQueue::finish() {
  launches.count = 0;
  if (!std::exchange(launches.canHaveFailed, false))
    return stream.synchronize();
  FailureRecord record{};
  ABSL_RETURN_IF_ERROR(
      stream.download(launches.record, &record, sizeof(record)));
  if (record.launch == UINT32_MAX)
    return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(clearRecord());
  return launched->explain(record);
}

} // namespace tercet::vulkan
