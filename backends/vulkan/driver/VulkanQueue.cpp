#include "backends/vulkan/driver/VulkanQueue.h"

#include "absl/cleanup/cleanup.h"

namespace tercet::vulkan {

absl::StatusOr<std::unique_ptr<Queue>> VulkanQueue::create(Stream &stream) {
  ABSL_ASSIGN_OR_RETURN(uint64_t record, stream.allocate(abi::kCountersEnd));
  return std::unique_ptr<Queue>(new VulkanQueue(stream, record));
}

absl::Status VulkanQueue::launch(const Kernels &kernels, const Launch &launch) {
  if (log.isFull())
    ABSL_RETURN_IF_ERROR(finish());
  if (!isRecordClear)
    ABSL_RETURN_IF_ERROR(fill(record, abi::kCountersEnd, UINT8_MAX));
  launched = &static_cast<const VulkanKernels &>(kernels);
  absl::Status status =
      Dispatch(stream, *launched, launch, {record, log}).run();
  // Some blocks of a launch may have counted themselves, and others never will.
  isRecordClear = status.ok();
  return status;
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
  bool wasClear = std::exchange(isRecordClear, false);
  FailureRecord found{};
  ABSL_RETURN_IF_ERROR(stream.download(record, &found, sizeof(found)));
  ABSL_RETURN_IF_ERROR(launched->explain(found, log));
  isRecordClear = wasClear;
  return absl::OkStatus();
}

} // namespace tercet::vulkan
