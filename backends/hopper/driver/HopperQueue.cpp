#include "backends/hopper/driver/HopperQueue.h"

#include "absl/cleanup/cleanup.h"

namespace tercet::hopper {

absl::StatusOr<std::unique_ptr<Queue>> HopperQueue::create(Gpu &gpu) {
  ABSL_ASSIGN_OR_RETURN(void *record, gpu.allocate(sizeof(FailureRecord)));
  std::unique_ptr<HopperQueue> queue(new HopperQueue(gpu, record));
  ABSL_RETURN_IF_ERROR(queue->clearRecord());
  return queue;
}

absl::Status HopperQueue::launch(const Kernels &kernels, const Launch &launch) {
  if (launches.log.isFull())
    ABSL_RETURN_IF_ERROR(finish());
  launched = &static_cast<const HopperKernels &>(kernels);
  return Dispatch::run(gpu, launched->kernels[launch.kernel], launches, launch);
}

absl::Status HopperQueue::copy(DeviceMemory from, void *to) {
  if (from.size == 0)
    return absl::OkStatus();
  return gpu.enter([&] {
    return gpu.cuda.copy(toDevicePointer(to), toDevicePointer(from.address),
                         from.size, gpu.stream);
  });
}

absl::Status HopperQueue::fill(DeviceMemory memory, uint8_t byte) {
  return gpu.enter([&] {
    return gpu.cuda.fill(toDevicePointer(memory.address), byte, memory.size,
                         gpu.stream);
  });
}

absl::Status HopperQueue::clearRecord() {
  return fill({launches.record, sizeof(FailureRecord)}, UINT8_MAX);
}

absl::Status HopperQueue::finish() {
  absl::Cleanup forget = [&] { launches.log.clear(); };
  if (absl::Status status = gpu.awaitCancellably(); !status.ok()) {
    // The next call must not find a failure of this one.
    if (launches.log.canHaveFailed())
      status.Update(clearRecord());
    return status;
  }
  if (!launches.log.canHaveFailed())
    return gpu.synchronize();
  FailureRecord record{};
  ABSL_RETURN_IF_ERROR(gpu.download(launches.record, &record, sizeof(record)));
  if (record.launch == UINT64_MAX)
    return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(clearRecord());
  return launched->explain(record, launches.log.find(record.launch));
}

} // namespace tercet::hopper
