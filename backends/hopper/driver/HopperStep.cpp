#include "backends/hopper/driver/HopperStep.h"

#include "backends/hopper/driver/Graph.h"
#include "runtime/os/Cancellation.h"

#include "absl/status/status_macros.h"

#include <cstring>

namespace tercet::hopper {

static_assert(kGridWords == Step::kGridWords);

/// A graph costs more to make than its launches do, so that is put off until a
/// batch comes again.
class HopperStep::GraphRecording final : public Recording {
public:
  explicit GraphRecording(HopperStep &step) : step(step), gpu(step.gpu) {}

  absl::Status run(const Batch &batch, bool waits) override {
    gpu.letSimulatorAbandonLaunches();
    waits |= gpu.cuda.abandonLaunchesIf && os::getCancellation();
    return gpu.enter([&] {
      // Even after a failure, some of the commands may have been queued.
      absl::Status status = start({gpu, step, batch, step.staging[batch.slot]});
      status.Update(gpu.cuda.recordEvent(step.ends[batch.slot], gpu.stream));
      if (waits)
        status.Update(step.wait(batch.slot));
      return status;
    });
  }

private:
  absl::Status start(const BatchCalls &calls) {
    if (!std::exchange(hasRun, true) || calls.batch.table.empty())
      return calls.runDirectly();
    if (!graph) {
      ABSL_ASSIGN_OR_RETURN(graph, Graph::record(calls));
    }
    return graph->replay(calls);
  }

  HopperStep &step;
  Gpu &gpu;
  bool hasRun = false;
  std::unique_ptr<Graph> graph;
};

absl::StatusOr<std::shared_ptr<Step>>
HopperStep::create(Device &device, Gpu &gpu, const HopperKernels &kernels) {
  std::shared_ptr<HopperStep> step(new HopperStep(device, gpu, kernels));
  ABSL_RETURN_IF_ERROR(gpu.enter([&]() -> absl::Status {
    for (size_t slot : {0, 1}) {
      ABSL_RETURN_IF_ERROR(gpu.cuda.allocatePinned(
          reinterpret_cast<void **>(&step->staging[slot]), kStagingBytes, 0));
      ABSL_RETURN_IF_ERROR(
          gpu.cuda.createEvent(&step->ends[slot], CU_EVENT_DISABLE_TIMING));
    }
    return step->open(sizeof(FailureRecord));
  }));
  step->launches.record = step->getRecordAddress();
  return step;
}

/// There is nobody left to tell of a failure.
HopperStep::~HopperStep() {
  close();
  gpu.enter([&] {
       for (size_t slot : {0, 1}) {
         if (ends[slot])
           gpu.cuda.destroyEvent(ends[slot]).IgnoreError();
         gpu.cuda.freePinned(staging[slot]).IgnoreError();
       }
       return absl::OkStatus();
     })
      .IgnoreError();
}

absl::Status HopperStep::launch(const Kernels &, const Launch &launch) {
  ABSL_RETURN_IF_ERROR(prepareToLaunch());
  return Dispatch::run(gpu, kernels.kernels[launch.kernel], launches, launch);
}

std::unique_ptr<Step::Recording> HopperStep::createRecording() {
  return std::make_unique<GraphRecording>(*this);
}

absl::Status HopperStep::wait(size_t slot) {
  return gpu.enter([&] { return gpu.await(ends[slot]); });
}

absl::Status HopperStep::explain(std::span<const char> failureRecord) const {
  FailureRecord found{};
  std::memcpy(&found, failureRecord.data(), sizeof(found));
  return kernels.explain(found, log);
}

absl::StatusOr<DeviceMemory> HopperStep::allocateResult(size_t size) {
  ABSL_ASSIGN_OR_RETURN(void *address, gpu.allocateRecycled(size));
  return DeviceMemory{address, size};
}

} // namespace tercet::hopper
