#ifndef TERCET_BACKENDS_HOPPER_DRIVER_HOPPERQUEUE_H
#define TERCET_BACKENDS_HOPPER_DRIVER_HOPPERQUEUE_H

#include "backends/hopper/driver/Dispatch.h"

namespace tercet::hopper {

/// Only `finish` waits, and only it reports a check that failed on the GPU.
class HopperQueue final : public Queue {
public:
  static absl::StatusOr<std::unique_ptr<Queue>> create(Gpu &gpu);
  ~HopperQueue() override { gpu.free(record); }

  absl::Status launch(const Kernels &kernels, const Launch &launch) override;
  absl::Status copy(DeviceMemory from, void *to) override;
  absl::Status zero(DeviceMemory memory) override { return fill(memory, 0); }
  absl::Status finish() override;
  bool isIdle() override;
  std::optional<int64_t> getFailedPosition() const override {
    return failedPosition;
  }

private:
  HopperQueue(Gpu &gpu, void *record)
      : gpu(gpu), record(record), launches{toDevicePointer(record), log} {}
  absl::Status fill(DeviceMemory memory, uint8_t byte);
  absl::Status clearRecord();

  Gpu &gpu;
  void *record;
  LaunchLog log;
  Launches launches;
  /// Those of the launches.
  const HopperKernels *launched = nullptr;
  std::optional<int64_t> failedPosition;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_DRIVER_HOPPERQUEUE_H
