// What the runtime adds to a call, with kernels that do nothing.

#include "backends/cpu/driver/MemoryPool.h"
#include "backends/cpu/driver/ThreadPool.h"
#include "backends/cpu/testing/FakeProgram.h"
#include "runtime/artifact/Writer.h"
#include "runtime/os/AvailableCpus.h"
#include "tercet/tercet.h"

#include <benchmark/benchmark.h>

#include <filesystem>
#include <unistd.h>

using namespace tercet;

static void require(TercetError *error) {
  if (error)
    throw std::runtime_error(tercetErrorGetMessage(error));
}

/// A warm call through the C API that allocates, launches and returns.
static void callOneKernel(benchmark::State &state) {
  fake::Kernel nothing{1, [](const fake::Task &) { return true; }};
  fake::FakeProgram fake(
      {fake::makeVector("x")}, 1, [&](const fake::Host &host) {
        abi::Buffer *y = host.allocate({1});
        return host.launch(nothing, {host.input(0), y}) && host.output(0, y, 1);
      });
  std::string path = std::filesystem::temp_directory_path() /
                     ("tercet-benchmark-" + std::to_string(getpid()));
  artifact::write(fake.contents, path).IgnoreError();
  TercetProgram *program = nullptr;
  require(tercetProgramLoad(path.c_str(), &program));
  std::filesystem::remove(path);

  TercetSession *session = nullptr;
  TercetTensor *x = nullptr, *y = nullptr;
  int32_t value = 0;
  int64_t length = 1;
  require(tercetSessionCreate(program, nullptr, &session));
  require(tercetTensorCreate(&x));
  require(tercetTensorCreate(&y));
  require(tercetTensorBorrow(x, TERCET_TYPE_I32, 1, &length, &value, 4));
  for (auto _ : state)
    require(tercetSessionCall(session, &x, 1, &y, 1));
  tercetTensorDestroy(x);
  tercetTensorDestroy(y);
  tercetSessionDestroy(session);
  tercetProgramDestroy(program);
}
BENCHMARK(callOneKernel);

/// No task ends until every thread has one, so this is the time to reach all
/// the workers and to hear back from them.
static void reachAllThreads(benchmark::State &state) {
  int threads = os::countAvailableCpus();
  auto pool = *cpu::ThreadPool::create(threads);
  for (auto _ : state) {
    std::atomic<int> waiting = threads;
    pool->run(threads, [&](int64_t, int) {
      for (--waiting; waiting != 0;)
        __builtin_ia32_pause();
    });
  }
}
BENCHMARK(reachAllThreads)->UseRealTime();

static void runEmptyTasks(benchmark::State &state) {
  auto pool = *cpu::ThreadPool::create(os::countAvailableCpus());
  for (auto _ : state)
    pool->run(state.range(), [](int64_t, int) {});
}
BENCHMARK(runEmptyTasks)->Arg(2)->Arg(64)->UseRealTime();

static void allocateAndFree(benchmark::State &state) {
  cpu::MemoryPool pool;
  for (auto _ : state)
    pool.free(*pool.allocate(1 << 20));
}
BENCHMARK(allocateAndFree);

BENCHMARK_MAIN();
