#include "backends/cpu/driver/ThreadPool.h"

#include "absl/strings/str_cat.h"

#include <algorithm>
#include <chrono>
#include <pthread.h>
#include <system_error>

namespace tercet::cpu {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Longer than the gaps between the launches of a call.
static constexpr Clock::duration kSpinBeforeSleeping = 1ms;
/// Past this, whoever is awaited may be waiting for this very CPU.
static constexpr Clock::duration kSpinBeforeYielding = 50us;
/// Enough to even out the load, and few enough that claiming costs nothing.
static constexpr int64_t kMaxBatchesPerThread = 1024;

/// Returns false if `patience` runs out first.
template <typename Condition>
static bool spinUntil(Clock::duration patience, Condition isMet) {
  for (Clock::time_point start{};;) {
    for (int i = 0; i < 64; ++i) {
      if (isMet())
        return true;
      __builtin_ia32_pause();
    }
    Clock::time_point now = Clock::now();
    if (start == Clock::time_point{})
      start = now;
    if (now - start > patience)
      return false;
    if (now - start > kSpinBeforeYielding)
      std::this_thread::yield();
  }
}

absl::StatusOr<std::unique_ptr<ThreadPool>> ThreadPool::create(int threads) {
  std::unique_ptr<ThreadPool> pool(new ThreadPool(threads));
  try {
    for (int thread = 1; thread < threads; ++thread)
      pool->workers.emplace_back(&ThreadPool::serve, pool.get(), thread);
  } catch (const std::system_error &error) {
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot start ", threads, " threads: ", error.what()));
  }
  return pool;
}

ThreadPool::~ThreadPool() {
  isStopping = true;
  ++epoch;
  epoch.notify_all();
  for (std::thread &worker : workers)
    worker.join();
}

void ThreadPool::serve(int thread) {
  pthread_setname_np(pthread_self(), "tercet-worker");
  for (uint32_t seen = 0;;) {
    if (!spinUntil(kSpinBeforeSleeping, [&] { return epoch != seen; }))
      epoch.wait(seen);
    seen = epoch;
    if (isStopping)
      return;
    if (!(gate & kOpen))
      continue;
    if (gate++ & kOpen)
      work(thread);
    --gate;
  }
}

void ThreadPool::work(int thread) {
  auto [task, count, batchSize] = job;
  for (size_t distance = 0; distance < shares.size(); ++distance) {
    std::atomic<Batches> &share =
        shares[(thread + distance) % shares.size()].batches;
    bool isOwn = distance == 0;
    Batches left = share.load(std::memory_order_relaxed);
    while (left.first != left.last) {
      Batches rest = isOwn ? Batches{left.first + 1, left.last}
                           : Batches{left.first, left.last - 1};
      if (!share.compare_exchange_weak(left, rest, std::memory_order_relaxed))
        continue;
      int64_t begin = (isOwn ? left.first : rest.last) * batchSize;
      int64_t end = begin + std::min(batchSize, count - begin);
      for (int64_t index = begin; index < end; ++index)
        (*task)(index, thread);
      left = rest;
    }
  }
}

void ThreadPool::run(int64_t count, Task task) {
  if (count <= 1 || workers.empty() ||
      isBusy.exchange(true, std::memory_order_acquire)) {
    for (int64_t index = 0; index < count; ++index)
      task(index, 0);
    return;
  }

  int64_t threads = getThreadCount();
  int64_t batchSize = (count - 1) / (threads * kMaxBatchesPerThread) + 1;
  int64_t batches = (count - 1) / batchSize + 1;
  // Rounding up gives the caller, who starts first, the odd batch.
  auto getBoundary = [&](int64_t thread) {
    return static_cast<uint32_t>((batches * thread + threads - 1) / threads);
  };
  for (int64_t thread = 0; thread < threads; ++thread)
    shares[thread].batches.store({getBoundary(thread), getBoundary(thread + 1)},
                                 std::memory_order_relaxed);
  job = {&task, count, batchSize};
  gate += kOpen;
  ++epoch;
  epoch.notify_all();

  work(0);
  gate -= kOpen;
  spinUntil(Clock::duration::max(), [&] { return gate == 0; });
  isBusy.store(false, std::memory_order_release);
}

} // namespace tercet::cpu
