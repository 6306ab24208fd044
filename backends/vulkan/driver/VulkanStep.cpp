#include "backends/vulkan/driver/VulkanStep.h"

#include <cstring>

namespace tercet::vulkan {

/// Every launch takes its words and its blocks from the table, so the command
/// buffers never change.
class VulkanStep::CommandRecording final : public Recording {
public:
  explicit CommandRecording(VulkanStep &step) : step(step), gpu(step.gpu) {}
  ~CommandRecording() override { clear(); }

  absl::Status run(const Batch &batch, bool waits) override {
    if (isWhole && isShortEnough(batch)) {
      ABSL_ASSIGN_OR_RETURN(step.ends[batch.slot], step.stream.submit(parts));
    } else {
      ABSL_RETURN_IF_ERROR(recordAndSubmit(batch));
    }
    return waits ? step.wait(batch.slot) : absl::OkStatus();
  }

private:
  /// The parts were cut for the costs of an earlier batch.
  bool isShortEnough(const Batch &batch) const {
    constexpr double kSlack = 4;
    size_t next = 0;
    for (auto [end, recorded] : cuts) {
      double cost = 0;
      for (; next < end; ++next)
        cost += batch.commands[next].launch.cost;
      if (cost > kSlack * std::max(recorded, kMostCost))
        return false;
    }
    return true;
  }

  void clear() {
    for (const Commands &part : parts)
      gpu.api.freeCommandBuffers(gpu.device, step.pool, 1, &part.buffer);
    parts.clear();
    cuts.clear();
    isWhole = false;
  }

  void add(Commands &part, const Command &command, size_t slot) {
    const auto &[kind, launch, from, to, size] = command;
    auto locate = [&](uint64_t place, Command::Kind stagedFor) {
      return command.kind == stagedFor
                 ? Heap::Place{step.buffers[slot].buffer, place}
                 : step.stream.locate(place);
    };
    if (kind == Command::Kind::Launch) {
      uint64_t row = step.getRowAddress(launch);
      part.dispatch(static_cast<VkPipeline>(const_cast<void *>(launch.entry)),
                    {step.getRecordAddress(), launch.number | kWordsInMemory,
                     row + kGridWords * sizeof(int64_t)},
                    step.stream.locate(row), launch.cost);
    } else if (size != 0) {
      part.copy(locate(from, Command::Kind::Upload),
                locate(to, Command::Kind::Download), size);
    }
  }

  absl::Status recordAndSubmit(const Batch &batch) {
    clear();
    const std::vector<Command> &commands = batch.commands;
    for (size_t next = 0; next < commands.size();) {
      ABSL_ASSIGN_OR_RETURN(Commands made, Commands::create(gpu, step.pool));
      Commands &part = parts.emplace_back(made);
      ABSL_RETURN_IF_ERROR(part.begin(/*runsOnce=*/false));
      double cost = 0;
      for (; next < commands.size() &&
             !part.isFullFor(commands[next].launch.cost);
           ++next) {
        add(part, commands[next], batch.slot);
        cost += commands[next].launch.cost;
      }
      cuts.emplace_back(next, cost);
      ABSL_RETURN_IF_ERROR(part.end());
      ABSL_ASSIGN_OR_RETURN(step.ends[batch.slot],
                            step.stream.submit({&part, 1}));
    }
    isWhole = true;
    return absl::OkStatus();
  }

  VulkanStep &step;
  const Gpu &gpu;
  /// A submission each, with the end of its commands and their cost.
  std::vector<Commands> parts;
  std::vector<std::pair<size_t, double>> cuts;
  bool isWhole = false;
};

absl::StatusOr<std::shared_ptr<Step>>
VulkanStep::create(Device &device, Stream &stream,
                   const VulkanKernels &kernels) {
  std::shared_ptr<VulkanStep> step(new VulkanStep(device, stream, kernels));
  ABSL_ASSIGN_OR_RETURN(step->pool, Commands::createPool(step->gpu));
  for (size_t slot : {0, 1}) {
    ABSL_ASSIGN_OR_RETURN(step->buffers[slot],
                          step->gpu.allocate(kStagingBytes, true));
    step->staging[slot] = reinterpret_cast<char *>(step->buffers[slot].address);
  }
  ABSL_RETURN_IF_ERROR(step->open(sizeof(FailureRecord)));
  return step;
}

VulkanStep::~VulkanStep() {
  close();
  gpu.api.destroyCommandPool(gpu.device, pool, nullptr);
  for (const Allocation &buffer : buffers)
    gpu.free(buffer);
}

absl::Status VulkanStep::launch(const Kernels &, const Launch &launch) {
  ABSL_RETURN_IF_ERROR(prepareToLaunch());
  return Dispatch(stream, kernels, launch, {getRecordAddress(), log, this})
      .run();
}

std::unique_ptr<Step::Recording> VulkanStep::createRecording() {
  return std::make_unique<CommandRecording>(*this);
}

absl::Status VulkanStep::explain(std::span<const char> failureRecord) const {
  FailureRecord found{};
  std::memcpy(&found, failureRecord.data(), sizeof(found));
  return kernels.explain(found, log);
}

} // namespace tercet::vulkan
