// What no kernel can beat on this machine: the rate of f32 FMAs, and of reading
// memory. Each has a thread for every CPU that the process may use.

#include "backends/cpu/driver/ThreadPool.h"
#include "runtime/os/AvailableCpus.h"

#include <benchmark/benchmark.h>

#include <array>
#include <cstring>
#include <immintrin.h>
#include <sys/mman.h>

using namespace tercet;

/// More than the FMAs in flight on any core, and fewer than its registers.
constexpr int kChains = 12;
constexpr int64_t kSteps = 1 << 20;

template <typename Vector>
[[gnu::always_inline]] static void multiplyAndAdd() {
  std::array<Vector, kChains> sums;
  Vector factor = Vector{} + 0.5F;
  for (int i = 0; i < kChains; ++i)
    sums[i] = Vector{} + static_cast<float>(i);
  benchmark::DoNotOptimize(&factor);
  Vector by = factor;
  for (int64_t step = 0; step < kSteps; ++step)
#pragma unroll
    for (Vector &sum : sums)
      sum = __builtin_elementwise_fma(sum, by, by);
  Vector total{};
  for (const Vector &sum : sums)
    total += sum;
  benchmark::DoNotOptimize(&total);
}

[[gnu::target("avx2,fma")]] static void multiplyAndAdd256() {
  multiplyAndAdd<__v8sf>();
}
[[gnu::target("avx512f")]] static void multiplyAndAdd512() {
  multiplyAndAdd<__v16sf>();
}

static void flops(benchmark::State &state) {
  int threads = os::countAvailableCpus();
  auto pool = *cpu::ThreadPool::create(threads);
  bool isWide = __builtin_cpu_supports("avx512f");
  for (auto _ : state)
    pool->run(threads, [&](int64_t, int) {
      isWide ? multiplyAndAdd512() : multiplyAndAdd256();
    });
  state.SetItemsProcessed(state.iterations() * threads * kSteps * kChains *
                          (isWide ? 32 : 16));
}
BENCHMARK(flops)->UseRealTime();

/// Several streams keep more reads in flight than one does.
[[gnu::target("avx2")]] static void readAll(const __m256i *first,
                                            size_t count) {
  constexpr size_t kStreams = 4;
  size_t length = count / kStreams;
  __m256i bits{};
  for (size_t i = 0; i < length; ++i)
    for (size_t stream = 0; stream < kStreams; ++stream)
      bits ^= first[stream * length + i];
  benchmark::DoNotOptimize(&bits);
}

static void bytes(benchmark::State &state) {
  constexpr size_t kBytes = size_t{1} << 30;
  int threads = os::countAvailableCpus();
  auto pool = *cpu::ThreadPool::create(threads);
  void *memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    return state.SkipWithError("out of memory");
  madvise(memory, kBytes, MADV_HUGEPAGE);
  std::memset(memory, 1, kBytes);
  size_t count = kBytes / sizeof(__m256i) / threads;
  for (auto _ : state)
    pool->run(threads, [&](int64_t task, int) {
      readAll(static_cast<const __m256i *>(memory) + task * count, count);
    });
  state.SetItemsProcessed(state.iterations() * int64_t{kBytes});
  munmap(memory, kBytes);
}
BENCHMARK(bytes)->UseRealTime();

BENCHMARK_MAIN();
