#ifndef TERCET_BACKENDS_VULKAN_DRIVER_COMMANDS_H
#define TERCET_BACKENDS_VULKAN_DRIVER_COMMANDS_H

#include "backends/vulkan/abi/LaunchAbi.h"
#include "backends/vulkan/driver/Heap.h"

namespace tercet::vulkan {

/// The push constants of abi/LaunchAbi.h.
using Pushed = std::array<uint64_t, kPushedWords>;

/// A driver resets a device whose submission takes too long: amdgpu after 2 s.
/// This cost (`Launch::cost`) takes a slow GPU a tenth of that.
inline constexpr double kMostCost = 0x1p35;
/// So that the device starts while the host still records.
inline constexpr int kMostCommands = 128;

/// One command buffer, in which each command follows all before it.
class Commands {
public:
  static absl::StatusOr<VkCommandPool> createPool(const Gpu &gpu);
  /// The buffer is freed with `pool`, if not before.
  static absl::StatusOr<Commands> create(const Gpu &gpu, VkCommandPool pool);

  absl::Status begin(bool runsOnce);
  void copy(Heap::Place from, Heap::Place to, uint64_t size);
  void dispatch(VkPipeline pipeline, const Pushed &pushed, uint32_t blocks,
                double cost);
  /// Takes the counts of blocks from the device's memory.
  void dispatch(VkPipeline pipeline, const Pushed &pushed, Heap::Place grid,
                double cost);
  absl::Status end();

  /// Whether a command of that cost should go in another submission.
  bool isFullFor(double next) const {
    return count == kMostCommands || (cost > 0 && cost + next > kMostCost);
  }

  VkCommandBuffer buffer = nullptr;
  /// Of the commands since `begin`, until `end`.
  int count = 0;

private:
  explicit Commands(const Gpu &gpu) : gpu(&gpu) {}
  void separate(VkPipelineStageFlags stages, VkAccessFlags accesses) const;
  void follow();
  void bind(VkPipeline pipeline, const Pushed &pushed, double added);

  const Gpu *gpu;
  double cost = 0;
};

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_DRIVER_COMMANDS_H
