#include "backends/hopper/driver/HopperQueue.h"

#include "absl/cleanup/cleanup.h"

namespace tercet::hopper {

absl::StatusOr<std::unique_ptr<Queue>> HopperQueue::create(Gpu &gpu) {
  ABSL_ASSIGN_OR_RETURN(void *record, gpu.allocate(abi::kCountersEnd));
  std::unique_ptr<HopperQueue> queue(new HopperQueue(gpu, record));
  ABSL_RETURN_IF_ERROR(queue->clearRecord());
  return queue;
}

absl::Status HopperQueue::launch(const Kernels &kernels, const Launch &launch) {
  if (log.isFull())
    ABSL_RETURN_IF_ERROR(finish());
  launched = &static_cast<const HopperKernels &>(kernels);
  gpu.letSimulatorAbandonLaunches();
  return gpu.enter([&] {
    return Dispatch::run(gpu, launched->kernels[launch.kernel], launches,
                         launch);
  });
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
  return fill({record, abi::kCountersEnd}, UINT8_MAX);
}

bool HopperQueue::isIdle() {
  bool isBusy = false;
  // `finish` reports any error.
  gpu.enter([&] {
       isBusy =
           gpu.cuda.queryStream.address(gpu.stream) == CUDA_ERROR_NOT_READY;
       return absl::OkStatus();
     })
      .IgnoreError();
  return !isBusy;
}

absl::Status HopperQueue::finish() {
  absl::Cleanup forget = [&] { log.clear(); };
  FailureRecord found{};
  absl::Status status = log.canHaveFailed()
                            ? gpu.download(record, &found, sizeof(found))
                            : gpu.awaitCancellably();
  const LaunchLog::Origin *origin =
      status.ok() ? log.find(found.launch) : nullptr;
  failedPosition = origin ? std::optional(origin->position) : std::nullopt;
  if (status.ok())
    status =
        log.canHaveFailed() ? launched->explain(found, log) : gpu.synchronize();
  // The next call must not find a failure of this one, nor the counters of a
  // launch that was abandoned.
  if (!status.ok())
    status.Update(clearRecord());
  return status;
}

} // namespace tercet::hopper
