#ifndef TERCET_BACKENDS_VULKAN_DRIVER_STREAM_H
#define TERCET_BACKENDS_VULKAN_DRIVER_STREAM_H

#include "backends/vulkan/abi/LaunchAbi.h"
#include "backends/vulkan/driver/Heap.h"

#include <mutex>

namespace tercet::vulkan {

/// Orders all that Tercet does on a device, so memory can be freed as soon as
/// its last use is queued. Commands gather until somebody waits or a batch is
/// full, and are then submitted together. Safe to use from several threads.
class Stream {
public:
  using Pushed = std::array<uint64_t, kPushedWords>;

  static absl::StatusOr<std::unique_ptr<Stream>> create(const Gpu &gpu);
  ~Stream();

  absl::StatusOr<uint64_t> allocate(uint64_t size);
  void free(uint64_t address);

  /// `from` may change as soon as this returns.
  absl::Status upload(const void *from, uint64_t to, uint64_t size);
  absl::Status copy(uint64_t from, uint64_t to, uint64_t size);
  /// Any number of blocks, with the push constants of abi/LaunchAbi.h.
  absl::Status dispatch(VkPipeline pipeline, uint32_t blocks, Pushed pushed);

  /// These wait.
  absl::Status download(uint64_t from, void *to, uint64_t size);
  absl::Status synchronize();

private:
  struct Batch {
    VkCommandBuffer commands = nullptr;
    Allocation staging;
    uint64_t stagedBytes = 0;
    int commandCount = 0;
    /// The semaphore's value once it has run.
    uint64_t time = 0;
  };

  explicit Stream(const Gpu &gpu) : gpu(gpu), api(gpu.api), heap(gpu) {}

  /// Gives the batch, ready for a command that follows all before it.
  absl::StatusOr<Batch *> beginCommand();
  /// Takes some of the next `size` bytes of a transfer through the staging
  /// buffer.
  absl::StatusOr<std::span<char>> stage(uint64_t address, uint64_t size,
                                        bool isUpload);
  void separate(VkPipelineStageFlags stages, VkAccessFlags accesses) const;
  absl::Status submit();
  absl::Status waitUntil(uint64_t time);
  absl::Status drain();
  /// After a failure here, nothing is known of the device's memory.
  absl::Status remember(absl::Status status);

  const Gpu &gpu;
  const Api &api;
  std::mutex mutex;
  Heap heap;
  VkQueue queue = nullptr;
  VkCommandPool pool = nullptr;
  VkSemaphore timeline = nullptr;
  /// One fills while the other runs.
  std::array<Batch, 2> batches;
  /// How many have been submitted.
  uint64_t now = 0;
  absl::Status broken;
};

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_DRIVER_STREAM_H
