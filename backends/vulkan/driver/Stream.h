#ifndef TERCET_BACKENDS_VULKAN_DRIVER_STREAM_H
#define TERCET_BACKENDS_VULKAN_DRIVER_STREAM_H

#include "backends/vulkan/driver/Commands.h"

#include <mutex>
#include <span>
#include <vector>

namespace tercet::vulkan {

/// Orders all that Tercet does on a device, so memory can be freed as soon as
/// its last use is queued. Commands gather until somebody waits or a batch is
/// full, and are then submitted together. Safe to use from several threads.
class Stream {
public:
  static absl::StatusOr<std::unique_ptr<Stream>> create(const Gpu &gpu);
  ~Stream();

  absl::StatusOr<uint64_t> allocate(uint64_t size);
  void free(uint64_t address);

  /// `from` may change as soon as this returns.
  absl::Status upload(const void *from, uint64_t to, uint64_t size);
  absl::Status copy(uint64_t from, uint64_t to, uint64_t size);
  absl::Status dispatch(VkPipeline pipeline, const Pushed &pushed,
                        uint32_t blocks, double cost);

  // For commands that are recorded elsewhere.

  Heap::Place locate(uint64_t address);
  /// Changes whenever a place that `locate` gave may have gone.
  uint64_t getEpoch();
  /// Submits each apart, after all else. Gives the time at which they end.
  absl::StatusOr<uint64_t> submit(std::span<const Commands> recorded);
  /// Other threads go on meanwhile.
  absl::Status waitFor(uint64_t time);

  /// These wait.
  absl::Status download(uint64_t from, void *to, uint64_t size);
  absl::Status synchronize();

private:
  struct Batch {
    Commands commands;
    Allocation staging;
    uint64_t stagedBytes = 0;
    /// The semaphore's value once it has run.
    uint64_t time = 0;
  };

  explicit Stream(const Gpu &gpu) : gpu(gpu), api(gpu.api), heap(gpu) {}

  /// Gives a batch that has room for a command.
  absl::StatusOr<Batch *> beginCommand(double cost = 0);
  /// Takes some of the next `size` bytes of a transfer through the staging
  /// buffer.
  absl::StatusOr<std::span<char>> stage(uint64_t address, uint64_t size,
                                        bool isUpload);
  absl::Status submitEach(std::span<const Commands> recorded);
  absl::Status submitBatch();
  absl::Status waitUntil(uint64_t time) const;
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
  std::vector<Batch> batches;
  size_t filling = 0;
  /// How many submissions there have been.
  uint64_t now = 0;
  absl::Status broken;
};

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_DRIVER_STREAM_H
