#include "backends/vulkan/driver/Stream.h"

#include "runtime/os/Cancellation.h"

#include "absl/container/fixed_array.h"

#include <algorithm>
#include <cstring>

namespace tercet::vulkan {

constexpr uint64_t kStagingBytes = 8 << 20;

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
  ABSL_ASSIGN_OR_RETURN(stream->pool, Commands::createPool(gpu));
  while (stream->batches.size() < 2) {
    ABSL_ASSIGN_OR_RETURN(Commands commands,
                          Commands::create(gpu, stream->pool));
    stream->batches.push_back({commands});
    ABSL_ASSIGN_OR_RETURN(stream->batches.back().staging,
                          gpu.allocate(kStagingBytes, true));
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
  if (!absl::IsCancelled(status))
    broken.Update(status);
  return status;
}

absl::StatusOr<Stream::Batch *> Stream::beginCommand(double cost) {
  ABSL_RETURN_IF_ERROR(broken);
  if (const Batch &last = batches[filling];
      last.commands.isFullFor(cost) || last.stagedBytes == kStagingBytes)
    ABSL_RETURN_IF_ERROR(submitBatch());
  Batch &batch = batches[filling];
  if (batch.commands.count == 0) {
    ABSL_RETURN_IF_ERROR(remember(waitUntil(batch.time)));
    ABSL_RETURN_IF_ERROR(remember(batch.commands.begin(/*runsOnce=*/true)));
  }
  return &batch;
}

/// A driver may merge submissions that signal nothing.
absl::Status Stream::submitEach(std::span<const Commands> recorded) {
  struct Signal {
    uint64_t time;
    VkTimelineSemaphoreSubmitInfo info;
  };
  absl::FixedArray<Signal, 16> signals(recorded.size());
  absl::FixedArray<VkSubmitInfo, 16> infos(recorded.size());
  for (size_t i = 0; i < recorded.size(); ++i) {
    signals[i] = {++now,
                  {.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                   .signalSemaphoreValueCount = 1,
                   .pSignalSemaphoreValues = &signals[i].time}};
    infos[i] = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                .pNext = &signals[i].info,
                .commandBufferCount = 1,
                .pCommandBuffers = &recorded[i].buffer,
                .signalSemaphoreCount = 1,
                .pSignalSemaphores = &timeline};
  }
  return remember(api.submit(queue, infos.size(), infos.data(), nullptr));
}

absl::Status Stream::submitBatch() {
  ABSL_RETURN_IF_ERROR(broken);
  Batch &batch = batches[filling];
  if (batch.commands.count == 0)
    return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(remember(batch.commands.end()));
  ABSL_RETURN_IF_ERROR(submitEach({&batch.commands, 1}));
  batch.time = now;
  batch.stagedBytes = 0;
  filling = 1 - filling;
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> Stream::submit(std::span<const Commands> recorded) {
  std::scoped_lock lock(mutex);
  ABSL_RETURN_IF_ERROR(submitBatch());
  if (!recorded.empty())
    ABSL_RETURN_IF_ERROR(submitEach(recorded));
  return now;
}

Heap::Place Stream::locate(uint64_t address) {
  std::scoped_lock lock(mutex);
  return heap.locate(address);
}

uint64_t Stream::getEpoch() {
  std::scoped_lock lock(mutex);
  return heap.countReleased();
}

absl::Status Stream::waitFor(uint64_t time) {
  absl::Status status = waitUntil(time);
  std::scoped_lock lock(mutex);
  ABSL_RETURN_IF_ERROR(remember(status));
  return Api::takeComplaints();
}

absl::Status Stream::waitUntil(uint64_t time) const {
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
  return api.waitForSemaphores(gpu.device, &info, UINT64_MAX);
}

absl::Status Stream::drain() {
  ABSL_RETURN_IF_ERROR(submitBatch());
  ABSL_RETURN_IF_ERROR(remember(waitUntil(now)));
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
  batch->commands.copy(from, to, size);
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
  batch->commands.copy(heap.locate(from), heap.locate(to), size);
  return absl::OkStatus();
}

absl::Status Stream::dispatch(VkPipeline pipeline, const Pushed &pushed,
                              uint32_t blocks, double cost) {
  std::scoped_lock lock(mutex);
  ABSL_ASSIGN_OR_RETURN(Batch * batch, beginCommand(cost));
  batch->commands.dispatch(pipeline, pushed, blocks, cost);
  return absl::OkStatus();
}

} // namespace tercet::vulkan
