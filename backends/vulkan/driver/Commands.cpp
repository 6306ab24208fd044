#include "backends/vulkan/driver/Commands.h"

namespace tercet::vulkan {

constexpr VkPipelineStageFlags kStages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT |
                                         VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT |
                                         VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kReads = VK_ACCESS_INDIRECT_COMMAND_READ_BIT |
                                 VK_ACCESS_SHADER_READ_BIT |
                                 VK_ACCESS_TRANSFER_READ_BIT;
constexpr VkAccessFlags kWrites =
    VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;

absl::StatusOr<VkCommandPool> Commands::createPool(const Gpu &gpu) {
  VkCommandPoolCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
      .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
      .queueFamilyIndex = gpu.physical.queueFamily};
  VkCommandPool pool = nullptr;
  ABSL_RETURN_IF_ERROR(
      gpu.api.createCommandPool(gpu.device, &info, nullptr, &pool));
  return pool;
}

absl::StatusOr<Commands> Commands::create(const Gpu &gpu, VkCommandPool pool) {
  Commands made(gpu);
  VkCommandBufferAllocateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
      .commandPool = pool,
      .commandBufferCount = 1};
  ABSL_RETURN_IF_ERROR(
      gpu.api.allocateCommandBuffers(gpu.device, &info, &made.buffer));
  return made;
}

absl::Status Commands::begin(bool runsOnce) {
  VkCommandBufferBeginInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  if (runsOnce)
    info.flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT;
  return gpu->api.beginCommands(buffer, &info);
}

void Commands::separate(VkPipelineStageFlags stages,
                        VkAccessFlags accesses) const {
  VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites,
                          accesses};
  gpu->api.separate(buffer, kStages, stages, 0, 1, &barrier, 0, nullptr, 0,
                    nullptr);
}

void Commands::follow() {
  ++count;
  separate(kStages, kReads | kWrites);
}

void Commands::copy(Heap::Place from, Heap::Place to, uint64_t size) {
  follow();
  VkBufferCopy region{from.offset, to.offset, size};
  gpu->api.copy(buffer, from.buffer, to.buffer, 1, &region);
}

void Commands::bind(VkPipeline pipeline, const Pushed &pushed, double added) {
  follow();
  cost += added;
  gpu->api.bindPipeline(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  gpu->api.pushConstants(buffer, gpu->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                         sizeof(pushed), pushed.data());
}

void Commands::dispatch(VkPipeline pipeline, const Pushed &pushed,
                        uint32_t blocks, double added) {
  bind(pipeline, pushed, added);
  gpu->api.dispatch(buffer, blocks, 1, 1);
}

void Commands::dispatch(VkPipeline pipeline, const Pushed &pushed,
                        Heap::Place grid, double added) {
  bind(pipeline, pushed, added);
  gpu->api.dispatchIndirectly(buffer, grid.buffer, grid.offset);
}

absl::Status Commands::end() {
  count = 0;
  cost = 0;
  separate(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  return gpu->api.endCommands(buffer);
}

} // namespace tercet::vulkan
