#include "backends/cpu/driver/CpuQueue.h"

#include "runtime/error/Failure.h"
#include "runtime/os/Cancellation.h"
#include "runtime/tensor/Shape.h"

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"

#include <algorithm>
#include <cstring>
#include <mutex>

namespace tercet::cpu {

void CpuQueue::releaseScratch() {
  if (scratchStride != 0)
    scratchPool.free(scratch);
  scratch = {};
  scratchStride = 0;
}

absl::Status CpuQueue::reserveScratch(int64_t bytesPerThread) {
  if (bytesPerThread <= scratchStride)
    return absl::OkStatus();
  releaseScratch();
  // Whole pages, so that no core prefetches from another's slice.
  constexpr int64_t kPageSize = 4096;
  int64_t shape[] = {threads.getThreadCount(),
                     (bytesPerThread - 1) / kPageSize + 1, kPageSize};
  ABSL_ASSIGN_OR_RETURN(size_t size, countBytes(8, shape));
  ABSL_ASSIGN_OR_RETURN(scratch, scratchPool.allocate(size));
  scratchStride = shape[1] * kPageSize;
  return absl::OkStatus();
}

absl::Status CpuQueue::launch(const Kernels &kernels, const Launch &launch) {
  const auto &loaded = static_cast<const CpuKernels &>(kernels);
  CpuKernels::Entry kernel = loaded.entries[launch.kernel];
  int64_t threadCount = threads.getThreadCount();
  Plan plan{};
  kernel.plan(launch.scalars.data(), threadCount, &plan);
  if (plan.tasks <= 0)
    return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(reserveScratch(plan.scratchBytes));
  std::span<char> shared;
  if (plan.sharedBytes != 0) {
    ABSL_ASSIGN_OR_RETURN(shared, scratchPool.allocate(plan.sharedBytes));
  }
  absl::Cleanup releaseShared = [&] {
    if (!shared.empty())
      scratchPool.free(shared);
  };

  // The lowest task that fails is reported, however the threads are timed.
  std::atomic<int64_t> firstFailed = INT64_MAX;
  abi::Failure firstFailure{};
  std::mutex failureMutex;
  const os::Cancellation *cancellation = os::getCancellation();
  auto runTask = [&](int64_t task, int thread) {
    if (task > firstFailed.load(std::memory_order_relaxed))
      return;
    abi::Failure failure{};
    bool isDone = false;
    os::CancellationScope scope(cancellation);
    os::runStoppably(loaded.code.getCode(), [&] {
      isDone = kernel.task(
          launch.buffers.data(), launch.scalars.data(), threadCount, task,
          scratch.data() + thread * scratchStride, &failure, shared.data());
    });
    if (isDone)
      return;
    std::scoped_lock lock(failureMutex);
    if (task < firstFailed) {
      firstFailed = task;
      firstFailure = failure;
    }
  };
  threads.run(plan.tasks, runTask);
  threads.run(plan.finishingTasks, [&](int64_t task, int thread) {
    runTask(plan.tasks + task, thread);
  });
  if (firstFailed == INT64_MAX)
    return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(os::checkCancellation());
  return toStatus(firstFailure, launch.blamed);
}

absl::Status CpuQueue::zero(DeviceMemory memory) {
  std::memset(memory.address, 0, memory.size);
  return absl::OkStatus();
}

absl::Status CpuQueue::copy(DeviceMemory from, void *to) {
  constexpr int64_t kPiece = int64_t{256} << 10;
  auto size = static_cast<int64_t>(from.size);
  threads.run((size + kPiece - 1) / kPiece, [&](int64_t piece, int) {
    int64_t offset = piece * kPiece;
    std::memcpy(static_cast<char *>(to) + offset,
                static_cast<const char *>(from.address) + offset,
                std::min(kPiece, size - offset));
  });
  return absl::OkStatus();
}

} // namespace tercet::cpu
