#include "backends/vulkan/driver/VulkanQueue.h"

#include "absl/cleanup/cleanup.h"

namespace tercet::vulkan {

absl::StatusOr<std::unique_ptr<Queue>> VulkanQueue::create(Stream &stream) {
  ABSL_ASSIGN_OR_RETURN(uint64_t record,
                        stream.allocate(sizeof(FailureRecord)));
  return std::unique_ptr<Queue>(new VulkanQueue(stream, record));
}

absl::Status VulkanQueue::launch(const Kernels &kernels, const Launch &launch) {
  if (log.isFull())
    ABSL_RETURN_IF_ERROR(finish());
  if (!isRecordClear)
    ABSL_RETURN_IF_ERROR(fill(record, sizeof(FailureRecord), UINT8_MAX));
  isRecordClear = true;
  launched = &static_cast<const VulkanKernels &>(kernels);
  return Dispatch(stream, *launched, launch, {record, log}).run();
}

/// Vulkan's own fill takes only whole words.
absl::Status VulkanQueue::fill(uint64_t address, size_t size, uint8_t byte) {
  return stream.upload(std::vector(size, byte).data(), address, size);
}

absl::Status VulkanQueue::finish() {
  absl::Cleanup forget = [&] { log.clear(); };
  if (!log.canHaveFailed())
    return stream.synchronize();
  // The wait may be cancelled, and a launch then fail with nobody to read it.
  isRecordClear = false;
  FailureRecord found{};
  ABSL_RETURN_IF_ERROR(stream.download(record, &found, sizeof(found)));
  ABSL_RETURN_IF_ERROR(launched->explain(found, log));
  isRecordClear = true;
  return absl::OkStatus();
}

} // namespace tercet::vulkan
