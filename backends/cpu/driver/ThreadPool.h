#ifndef TERCET_BACKENDS_CPU_DRIVER_THREADPOOL_H
#define TERCET_BACKENDS_CPU_DRIVER_THREADPOOL_H

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

#include <atomic>
#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

namespace tercet::cpu {

/// Runs one job at a time on its workers and the caller.
///
/// Thread N starts on the Nth share of a job's tasks, so that consecutive
/// kernels find their rows in the cache of the core that wrote them. When its
/// share is done it takes from the far end of the others'. The caller never
/// waits for a worker that has not started, so a sleeping or descheduled one
/// costs nothing but its help.
class ThreadPool {
public:
  /// Must not throw. No two tasks of a job run at once with the same `thread`.
  using Task = absl::FunctionRef<void(int64_t task, int thread)>;

  /// `threads` counts the caller. Workers inherit the creator's affinity and
  /// floating-point mode.
  static absl::StatusOr<std::unique_ptr<ThreadPool>> create(int threads);
  ~ThreadPool();

  int getThreadCount() const { return static_cast<int>(shares.size()); }

  /// Returns when tasks 0 to `count` - 1 have run. While the workers have
  /// another caller's job, this caller works alone.
  void run(int64_t count, Task task);

private:
  static constexpr size_t kCacheLine = 64;

  /// Tasks are claimed in batches; `first` to `last` - 1 are still to be had.
  struct alignas(8) Batches {
    uint32_t first;
    uint32_t last;
  };
  struct alignas(2 * kCacheLine) Share {
    std::atomic<Batches> batches;
  };

  explicit ThreadPool(int threads) : shares(threads) {}
  void serve(int thread);
  void work(int thread);

  std::vector<Share> shares;
  std::vector<std::thread> workers;
  alignas(kCacheLine) std::atomic<bool> isBusy = false;

  // One cache line tells a worker all about a job.

  /// Changes with each job, and to stop.
  alignas(kCacheLine) std::atomic<uint32_t> epoch = 0;
  std::atomic<bool> isStopping = false;
  /// The workers that have entered, plus `kOpen` while they may. The job is
  /// written only while it is closed and all who found it open have left.
  std::atomic<uint32_t> gate = 0;
  static constexpr uint32_t kOpen = 1U << 31;
  struct {
    const Task *task = nullptr;
    int64_t count = 0;
    int64_t batchSize = 0;
  } job;
};

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_DRIVER_THREADPOOL_H
