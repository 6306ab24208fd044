#include "backends/cpu/driver/Limits.h"

#include "backends/cpu/driver/ThreadPool.h"

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <sys/mman.h>
#include <unistd.h>

namespace tercet::cpu {
namespace {

template <int Lanes>
using Floats [[gnu::vector_size(4 * Lanes)]] = float;
using Words [[gnu::vector_size(32)]] = uint64_t;

/// More than the FMAs in flight on any core, and fewer than its registers.
constexpr int kChains = 12;
constexpr int64_t kSteps = 1 << 21;

/// The compiler must take it that the value is read and changed.
[[gnu::always_inline]] inline void escape(void *value) {
  asm volatile("" : : "r"(value) : "memory");
}

/// Gives the number of flops.
template <int Lanes, bool Fuses>
[[gnu::always_inline]] inline int64_t multiplyAndAdd() {
  using Vector = Floats<Lanes>;
  Vector sums[kChains];
  Vector factor = Vector{} + 0.5F;
  for (int i = 0; i < kChains; ++i)
    sums[i] = Vector{} + static_cast<float>(i);
  escape(&factor);
  Vector by = factor;
  for (int64_t step = 0; step < kSteps; ++step)
#pragma unroll
    for (Vector &sum : sums)
      sum = Fuses ? __builtin_elementwise_fma(sum, by, by) : sum * by + by;
  Vector total{};
  for (const Vector &sum : sums)
    total += sum;
  escape(&total);
  return kSteps * kChains * Lanes * 2;
}

[[gnu::target("avx512f")]] int64_t multiplyAndAdd512() {
  return multiplyAndAdd<16, true>();
}
[[gnu::target("avx2,fma")]] int64_t multiplyAndAdd256() {
  return multiplyAndAdd<8, true>();
}
int64_t multiplyAndAddWidest() {
  return __builtin_cpu_supports("avx512f") ? multiplyAndAdd512()
         : __builtin_cpu_supports("avx2")  ? multiplyAndAdd256()
                                           : multiplyAndAdd<4, false>();
}

/// Several streams keep more reads in flight than one does.
[[gnu::always_inline]] inline void readStreams(const Words *first,
                                               size_t count) {
  constexpr size_t kStreams = 4;
  size_t length = count / kStreams;
  Words bits{};
  for (size_t i = 0; i < length; ++i)
    for (size_t stream = 0; stream < kStreams; ++stream)
      bits ^= first[stream * length + i];
  Words result = bits;
  escape(&result);
}
[[gnu::target("avx2")]] void readStreams256(const Words *first, size_t count) {
  readStreams(first, count);
}

/// `work` gives how much it did on one thread.
double findBestRate(ThreadPool &pool, std::chrono::milliseconds duration,
                    absl::FunctionRef<int64_t(int64_t task)> work) {
  using Clock = std::chrono::steady_clock;
  double best = 0;
  for (Clock::time_point end = Clock::now() + duration; Clock::now() < end;) {
    std::atomic<int64_t> amount = 0;
    Clock::time_point start = Clock::now();
    pool.run(pool.getThreadCount(),
             [&](int64_t task, int) { amount += work(task); });
    best = std::max(
        best, static_cast<double>(amount) /
                  std::chrono::duration<double>(Clock::now() - start).count());
  }
  return best;
}

} // namespace

absl::StatusOr<Limits> measureLimits(int threads,
                                     std::chrono::milliseconds duration) {
  constexpr int64_t kLeastBytes = 256 << 20, kMostBytes = 1 << 30, kCaches = 16;
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<ThreadPool> pool,
                        ThreadPool::create(threads));
  size_t size = std::clamp<int64_t>(kCaches * sysconf(_SC_LEVEL3_CACHE_SIZE),
                                    kLeastBytes, kMostBytes);
  void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    return absl::ResourceExhaustedError("out of memory");
  absl::Cleanup unmap = [&] { munmap(memory, size); };
  madvise(memory, size, MADV_HUGEPAGE);
  std::memset(memory, 1, size);
  size_t count = size / sizeof(Words) / threads;
  auto read = [&](int64_t task) {
    const Words *first = static_cast<const Words *>(memory) + task * count;
    __builtin_cpu_supports("avx2") ? readStreams256(first, count)
                                   : readStreams(first, count);
    return static_cast<int64_t>(count * sizeof(Words));
  };
  return Limits{findBestRate(*pool, duration,
                             [](int64_t) { return multiplyAndAddWidest(); }),
                findBestRate(*pool, duration, read)};
}

} // namespace tercet::cpu
