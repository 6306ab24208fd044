#ifndef TERCET_BACKENDS_HOPPER_DRIVER_HOPPERSTEP_H
#define TERCET_BACKENDS_HOPPER_DRIVER_HOPPERSTEP_H

#include "backends/hopper/driver/Dispatch.h"

namespace tercet::hopper {

class HopperStep final : public Step {
public:
  static absl::StatusOr<std::shared_ptr<Step>>
  create(Device &device, Gpu &gpu, const HopperKernels &kernels);
  ~HopperStep() override;

  absl::Status launch(const Kernels &, const Launch &launch) override;

private:
  class GraphRecording;

  HopperStep(Device &device, Gpu &gpu, const HopperKernels &kernels)
      : Step(device), gpu(gpu), kernels(kernels), launches{0, log, this} {}

  std::unique_ptr<Recording> createRecording() override;
  absl::Status wait(size_t slot) override;
  absl::Status explain(std::span<const char> failureRecord) const override;
  absl::StatusOr<DeviceMemory> allocateResult(size_t size) override;

  Gpu &gpu;
  const HopperKernels &kernels;
  Launches launches;
  /// The end of each slot's last batch.
  std::array<CUevent, 2> ends{};
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_DRIVER_HOPPERSTEP_H
