#include "backends/vulkan/driver/Gpu.h"

#include "backends/vulkan/abi/LaunchAbi.h"

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

namespace tercet::vulkan {

absl::StatusOr<std::unique_ptr<Gpu>> Gpu::open(const Api &api,
                                               const PhysicalDevice &physical) {
  std::unique_ptr<Gpu> gpu(new Gpu(api, physical));
  ABSL_ASSIGN_OR_RETURN(gpu->device, physical.open(api));
  VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0,
                            kPushedWords * sizeof(int64_t)};
  VkPipelineLayoutCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
      .pushConstantRangeCount = 1,
      .pPushConstantRanges = &range};
  ABSL_RETURN_IF_ERROR(
      api.createLayout(gpu->device, &info, nullptr, &gpu->layout));
  return gpu;
}

Gpu::~Gpu() {
  if (!device)
    return;
  api.destroyLayout(device, layout, nullptr);
  api.destroyDevice(device, nullptr);
}

/// Vulkan promises that a buffer can have a type of either kind.
uint32_t Gpu::chooseMemory(uint32_t allowed, bool isForStaging) const {
  VkMemoryPropertyFlags needed = isForStaging
                                     ? VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                           VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
                                     : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  VkMemoryPropertyFlags liked =
      isForStaging ? VK_MEMORY_PROPERTY_HOST_CACHED_BIT : 0;
  for (VkMemoryPropertyFlags flags : {needed | liked, needed})
    for (uint32_t type = 0; type < physical.memory.memoryTypeCount; ++type)
      if ((allowed >> type & 1) &&
          (physical.memory.memoryTypes[type].propertyFlags & flags) == flags)
        return type;
  return 0;
}

absl::StatusOr<Allocation> Gpu::allocate(uint64_t size,
                                         bool isForStaging) const {
  Allocation made{.size = size};
  absl::Cleanup undo = [&] { free(made); };
  VkBufferCreateInfo buffer{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                            .size = size,
                            .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                     VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  if (!isForStaging)
    buffer.usage |= VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT |
                    VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                    VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  ABSL_RETURN_IF_ERROR(
      api.createBuffer(device, &buffer, nullptr, &made.buffer));

  VkMemoryRequirements needs{};
  api.getMemoryRequirements(device, made.buffer, &needs);
  VkMemoryAllocateFlagsInfo flags{
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
      .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  VkMemoryAllocateInfo memory{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                              isForStaging ? nullptr : &flags, needs.size,
                              chooseMemory(needs.memoryTypeBits, isForStaging)};
  uint32_t heap = physical.memory.memoryTypes[memory.memoryTypeIndex].heapIndex;
  if (needs.size > physical.memory.memoryHeaps[heap].size)
    return absl::ResourceExhaustedError("the GPU has not so much memory");
  ABSL_RETURN_IF_ERROR(
      api.allocateMemory(device, &memory, nullptr, &made.memory));
  ABSL_RETURN_IF_ERROR(api.bindMemory(device, made.buffer, made.memory, 0));

  if (isForStaging) {
    void *mapped = nullptr;
    ABSL_RETURN_IF_ERROR(
        api.mapMemory(device, made.memory, 0, size, 0, &mapped));
    made.address = reinterpret_cast<uintptr_t>(mapped);
  } else {
    VkBufferDeviceAddressInfo info{
        .sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
        .buffer = made.buffer};
    made.address = api.getAddress(device, &info);
  }
  std::move(undo).Cancel();
  return made;
}

void Gpu::free(const Allocation &allocation) const {
  api.destroyBuffer(device, allocation.buffer, nullptr);
  api.freeMemory(device, allocation.memory, nullptr);
}

} // namespace tercet::vulkan
