#include "backends/vulkan/driver/Stream.h"

#include "runtime/os/Cancellation.h"

#include <algorithm>
#include <cstring>

namespace tercet::vulkan {

constexpr uint64_t kStagingBytes = 8 << 20;
constexpr int kMostCommands = 1024;
constexpr VkPipelineStageFlags kStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kReads =
    VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;
constexpr VkAccessFlags kWrites =
    VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;

absl::StatusOr<std::unique_ptr<Stream>> Stream::create(const Gpu &gpu) {
  const Api &api = gpu.api;
  std::unique_ptr<Stream> stream(new Stream(gpu));
  api.getQueue(gpu.device, gpu.physical.queueFamily, 0, &stream->queue);
  VkSemaphoreTypeCreateInfo type{
      .sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
      .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  VkSemaphoreCreateInfo semaphore{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO,
                                  &type};
  ABSL_RETURN_IF_ERROR(
      api.createSemaphore(gpu.device, &semaphore, nullptr, &stream->timeline));
  VkCommandPoolCreateInfo pool{
      .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
      .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
      .queueFamilyIndex = gpu.physical.queueFamily};
  ABSL_RETURN_IF_ERROR(
      api.createCommandPool(gpu.device, &pool, nullptr, &stream->pool));
  for (Batch &batch : stream->batches) {
    VkCommandBufferAllocateInfo info{
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
        .commandPool = stream->pool,
        .commandBufferCount = 1};
    ABSL_RETURN_IF_ERROR(
        api.allocateCommandBuffers(gpu.device, &info, &batch.commands));
    ABSL_ASSIGN_OR_RETURN(batch.staging, gpu.allocate(kStagingBytes, true));
  }
  return stream;
}

/// There is nobody left to tell of a failure.
Stream::~Stream() {
  api.waitForIdle(gpu.device).IgnoreError();
  api.destroyCommandPool(gpu.device, pool, nullptr);
  api.destroySemaphore(gpu.device, timeline, nullptr);
  for (const Batch &batch : batches)
    gpu.free(batch.staging);
}

absl::Status Stream::remember(absl::Status status) {
  broken.Update(status);
  return status;
}

void Stream::separate(VkPipelineStageFlags stages,
                      VkAccessFlags accesses) const {
  VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites,
                          accesses};
  api.separate(batches[now % 2].commands, kStages, stages, 0, 1, &barrier, 0,
               nullptr, 0, nullptr);
}

absl::StatusOr<Stream::Batch *> Stream::beginCommand() {
  ABSL_RETURN_IF_ERROR(broken);
  if (const Batch &last = batches[now % 2];
      last.commandCount == kMostCommands || last.stagedBytes == kStagingBytes)
    ABSL_RETURN_IF_ERROR(submit());
  Batch &batch = batches[now % 2];
  if (batch.commandCount == 0) {
    ABSL_RETURN_IF_ERROR(waitUntil(batch.time));
    VkCommandBufferBeginInfo info{
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
        .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    ABSL_RETURN_IF_ERROR(remember(api.beginCommands(batch.commands, &info)));
  }
  ++batch.commandCount;
  separate(kStages, kReads | kWrites);
  return &batch;
}

absl::Status Stream::submit() {
  ABSL_RETURN_IF_ERROR(broken);
  Batch &batch = batches[now % 2];
  if (batch.commandCount == 0)
    return absl::OkStatus();
  separate(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  ABSL_RETURN_IF_ERROR(remember(api.endCommands(batch.commands)));
  batch.time = ++now;
  batch.commandCount = 0;
  batch.stagedBytes = 0;
  VkTimelineSemaphoreSubmitInfo times{
      .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
      .signalSemaphoreValueCount = 1,
      .pSignalSemaphoreValues = &batch.time};
  VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                    .pNext = &times,
                    .commandBufferCount = 1,
                    .pCommandBuffers = &batch.commands,
                    .signalSemaphoreCount = 1,
                    .pSignalSemaphores = &timeline};
  return remember(api.submit(queue, 1, &info, nullptr));
}

absl::Status Stream::waitUntil(uint64_t time) {
  VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                           .semaphoreCount = 1,
                           .pSemaphores = &timeline,
                           .pValues = &time};
  // Nothing can stop the device, but a cancelled call need not wait for it.
  constexpr uint64_t kNanosecondsBetweenLooks = 20'000'000;
  while (os::getCancellation() &&
         api.waitForSemaphores.address(gpu.device, &info,
                                       kNanosecondsBetweenLooks) == VK_TIMEOUT)
    ABSL_RETURN_IF_ERROR(os::checkCancellation());
  return remember(api.waitForSemaphores(gpu.device, &info, UINT64_MAX));
}

absl::Status Stream::drain() {
  ABSL_RETURN_IF_ERROR(submit());
  ABSL_RETURN_IF_ERROR(waitUntil(now));
  return Api::takeComplaints();
}

absl::Status Stream::synchronize() {
  std::scoped_lock lock(mutex);
  return drain();
}

absl::StatusOr<uint64_t> Stream::allocate(uint64_t size) {
  std::scoped_lock lock(mutex);
  return heap.allocate(size, [&] { return drain(); });
}

void Stream::free(uint64_t address) {
  std::scoped_lock lock(mutex);
  heap.free(address);
}

absl::StatusOr<std::span<char>> Stream::stage(uint64_t address, uint64_t size,
                                              bool isUpload) {
  ABSL_ASSIGN_OR_RETURN(Batch * batch, beginCommand());
  Heap::Place from = heap.locate(address),
              to{batch->staging.buffer, batch->stagedBytes};
  size = std::min(size, kStagingBytes - to.offset);
  std::span<char> bytes(
      reinterpret_cast<char *>(batch->staging.address + to.offset), size);
  batch->stagedBytes += (size + 63) / 64 * 64;
  if (isUpload)
    std::swap(from, to);
  VkBufferCopy region{from.offset, to.offset, size};
  api.copy(batch->commands, from.buffer, to.buffer, 1, &region);
  return bytes;
}

absl::Status Stream::upload(const void *from, uint64_t to, uint64_t size) {
  std::scoped_lock lock(mutex);
  for (uint64_t done = 0; done < size;) {
    ABSL_ASSIGN_OR_RETURN(std::span<char> part,
                          stage(to + done, size - done, true));
    std::memcpy(part.data(), static_cast<const char *>(from) + done,
                part.size());
    done += part.size();
  }
  return absl::OkStatus();
}

absl::Status Stream::download(uint64_t from, void *to, uint64_t size) {
  std::scoped_lock lock(mutex);
  for (uint64_t done = 0; done < size;) {
    ABSL_ASSIGN_OR_RETURN(std::span<char> part,
                          stage(from + done, size - done, false));
    ABSL_RETURN_IF_ERROR(drain());
    std::memcpy(static_cast<char *>(to) + done, part.data(), part.size());
    done += part.size();
  }
  return absl::OkStatus();
}

absl::Status Stream::copy(uint64_t from, uint64_t to, uint64_t size) {
  if (size == 0)
    return absl::OkStatus();
  std::scoped_lock lock(mutex);
  ABSL_ASSIGN_OR_RETURN(Batch * batch, beginCommand());
  Heap::Place source = heap.locate(from), target = heap.locate(to);
  VkBufferCopy region{source.offset, target.offset, size};
  api.copy(batch->commands, source.buffer, target.buffer, 1, &region);
  return absl::OkStatus();
}

absl::Status Stream::dispatch(VkPipeline pipeline, uint32_t blocks,
                              Pushed pushed) {
  std::scoped_lock lock(mutex);
  ABSL_ASSIGN_OR_RETURN(Batch * batch, beginCommand());
  api.bindPipeline(batch->commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  while (blocks > 0) {
    uint32_t count = std::min(blocks, gpu.physical.maxGroups);
    api.pushConstants(batch->commands, gpu.layout, VK_SHADER_STAGE_COMPUTE_BIT,
                      0, sizeof(pushed), pushed.data());
    api.dispatch(batch->commands, count, 1, 1);
    pushed[1] += uint64_t{count} << 32;
    blocks -= count;
  }
  return absl::OkStatus();
}

} // namespace tercet::vulkan
