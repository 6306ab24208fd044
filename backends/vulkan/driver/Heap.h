#ifndef TERCET_BACKENDS_VULKAN_DRIVER_HEAP_H
#define TERCET_BACKENDS_VULKAN_DRIVER_HEAP_H

#include "backends/vulkan/driver/Gpu.h"

#include "absl/functional/function_ref.h"

#include <map>
#include <unordered_map>

struct VmaVirtualBlock_T;
struct VmaVirtualAllocation_T;

namespace tercet::vulkan {

/// Hands out parts of large buffers, by their addresses on the device.
class Heap {
public:
  struct Place {
    VkBuffer buffer;
    uint64_t offset;
  };

  explicit Heap(const Gpu &gpu) : gpu(gpu) {}
  ~Heap();

  /// Calls `waitForIdle` before it gives an empty buffer back.
  absl::StatusOr<uint64_t>
  allocate(uint64_t size, absl::FunctionRef<absl::Status()> waitForIdle);
  void free(uint64_t address);
  /// Of any address within an allocation.
  Place locate(uint64_t address) const;
  /// The buffers that it has given back.
  uint64_t countReleased() const { return released; }

private:
  struct Block {
    Allocation whole;
    /// The first aligned address.
    uint64_t first = 0;
    VmaVirtualBlock_T *parts = nullptr;
  };

  std::optional<uint64_t> takeFrom(const Block &block, uint64_t size);
  absl::Status
  releaseEmptyBlocks(absl::FunctionRef<absl::Status()> waitForIdle);
  const Block &find(uint64_t address) const;
  void release(const Block &block) const;

  const Gpu &gpu;
  /// By their addresses.
  std::map<uint64_t, Block> blocks;
  std::unordered_map<uint64_t, VmaVirtualAllocation_T *> parts;
  uint64_t released = 0;
};

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_DRIVER_HEAP_H
