#include "backends/vulkan/driver/Heap.h"

#include "absl/strings/str_cat.h"

#include <algorithm>
#include <vk_mem_alloc.h>

namespace tercet::vulkan {

constexpr uint64_t kAlignment = 64;
/// Blocks grow with the heap, between these.
constexpr uint64_t kLeastBlock = 1 << 20, kMostSharedBlock = 256 << 20;

static uint64_t align(uint64_t bytes) {
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

Heap::~Heap() {
  for (const auto &[address, block] : blocks)
    release(block);
}

void Heap::release(const Block &block) const {
  vmaClearVirtualBlock(block.parts);
  vmaDestroyVirtualBlock(block.parts);
  gpu.free(block.whole);
}

std::optional<uint64_t> Heap::takeFrom(const Block &block, uint64_t size) {
  VmaVirtualAllocationCreateInfo request{.size = size, .alignment = kAlignment};
  VmaVirtualAllocation part = nullptr;
  VkDeviceSize offset = 0;
  if (vmaVirtualAllocate(block.parts, &request, &part, &offset) != VK_SUCCESS)
    return std::nullopt;
  parts[block.first + offset] = part;
  return block.first + offset;
}

absl::Status
Heap::releaseEmptyBlocks(absl::FunctionRef<absl::Status()> waitForIdle) {
  for (auto next = blocks.begin(); next != blocks.end();) {
    auto current = next++;
    if (!vmaIsVirtualBlockEmpty(current->second.parts))
      continue;
    ABSL_RETURN_IF_ERROR(waitForIdle());
    release(current->second);
    blocks.erase(current);
    ++released;
  }
  return absl::OkStatus();
}

absl::StatusOr<uint64_t>
Heap::allocate(uint64_t size, absl::FunctionRef<absl::Status()> waitForIdle) {
  uint64_t most = gpu.physical.maxAllocation;
  if (size > most - 2 * kAlignment)
    return absl::ResourceExhaustedError(
        absl::StrCat("the Vulkan device allocates at most ", most,
                     " bytes at once, not ", size));
  size = align(std::max<uint64_t>(size, 1));
  uint64_t held = 0;
  for (const auto &[address, block] : blocks) {
    if (std::optional<uint64_t> part = takeFrom(block, size))
      return *part;
    held += block.whole.size;
  }

  ABSL_RETURN_IF_ERROR(releaseEmptyBlocks(waitForIdle));
  uint64_t room =
      std::max(size, std::clamp(held, kLeastBlock, kMostSharedBlock));
  absl::StatusOr<Allocation> whole = gpu.allocate(room + kAlignment, false);
  if (absl::IsResourceExhausted(whole.status()) && room > size)
    whole = gpu.allocate((room = size) + kAlignment, false);
  ABSL_RETURN_IF_ERROR(whole.status());
  Block block{*whole, align(whole->address)};
  VmaVirtualBlockCreateInfo info{.size = room};
  vmaCreateVirtualBlock(&info, &block.parts);
  return *takeFrom(blocks[whole->address] = block, size);
}

const Heap::Block &Heap::find(uint64_t address) const {
  return std::prev(blocks.upper_bound(address))->second;
}

void Heap::free(uint64_t address) {
  vmaVirtualFree(find(address).parts, parts.extract(address).mapped());
}

Heap::Place Heap::locate(uint64_t address) const {
  const Allocation &whole = find(address).whole;
  return {whole.buffer, address - whole.address};
}

} // namespace tercet::vulkan
