#include "backends/cpu/driver/ThreadPool.h"
#include "runtime/os/AvailableCpus.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <latch>
#include <sched.h>

namespace tercet::cpu {
namespace {

void expectEachTaskOnce(ThreadPool &pool, int64_t count) {
  std::vector<int> runs(count);
  pool.run(count, [&](int64_t task, int) { ++runs[task]; });
  ASSERT_EQ(std::ranges::count(runs, 1), count);
}

TEST(ThreadPool, RunsEachTaskOnce) {
  for (int threads : {1, 2, 5}) {
    auto pool = *ThreadPool::create(threads);
    for (int64_t count : {0, 1, 2, 3, 64, 2048, 2049, 100003})
      for (int round = 0; round < 20; ++round)
        expectEachTaskOnce(*pool, count);
  }
}

TEST(ThreadPool, ServesSeveralCallers) {
  auto pool = *ThreadPool::create(3);
  std::vector<std::jthread> callers(4);
  for (std::jthread &caller : callers)
    caller = std::jthread([&] {
      for (int round = 0; round < 2000; ++round)
        expectEachTaskOnce(*pool, round % 40);
    });
}

TEST(ThreadPool, WakesWorkersOntoTheirOwnShares) {
  auto pool = *ThreadPool::create(3);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  std::latch allStarted(3);
  std::vector<int64_t> firstTasks(3, -1);
  pool->run(30, [&](int64_t task, int thread) {
    if (firstTasks[thread] >= 0)
      return;
    firstTasks[thread] = task;
    allStarted.arrive_and_wait();
  });
  EXPECT_EQ(firstTasks, (std::vector<int64_t>{0, 10, 20}));
}

TEST(ThreadPool, StealsFromABusyThread) {
  auto pool = *ThreadPool::create(2);
  std::latch othersDone(9);
  std::vector<int> threads(10);
  pool->run(10, [&](int64_t task, int thread) {
    threads[task] = thread;
    if (task == 0)
      othersDone.wait();
    else
      othersDone.count_down();
  });
  EXPECT_EQ(threads[5], 1);
  EXPECT_EQ(threads[4], 1);
}

TEST(ThreadPool, RunsOneTaskOnTheCaller) {
  std::thread::id runner;
  (*ThreadPool::create(2))->run(1, [&](int64_t, int) {
    runner = std::this_thread::get_id();
  });
  EXPECT_EQ(runner, std::this_thread::get_id());
}

TEST(ThreadPool, RespectsAffinity) {
  std::jthread([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(os::countAvailableCpus(), 1);
    std::latch bothStarted(2);
    (*ThreadPool::create(2))->run(2, [&](int64_t, int) {
      bothStarted.arrive_and_wait();
      EXPECT_EQ(os::countAvailableCpus(), 1);
    });
  }).join();
}

} // namespace
} // namespace tercet::cpu
