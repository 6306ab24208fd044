#include "runtime/os/AvailableCpus.h"
#include "runtime/os/AvailableMemory.h"

#include <gtest/gtest.h>

#include <fstream>

namespace tercet::os {
namespace {

namespace fs = std::filesystem;

class AvailableMemory : public testing::Test {
protected:
  AvailableMemory() {
    fs::remove_all(root);
    put("proc/meminfo",
        "MemTotal: 90 kB\nMemAvailable: 8 kB\nSwapFree: 2 kB\n");
  }

  void put(const char *path, const char *text) const {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  }

  fs::path root = fs::path(testing::TempDir()) / "machine";
};

TEST_F(AvailableMemory, CountsSwap) {
  EXPECT_EQ(getAvailableMemory(root), 10240U);
}

TEST_F(AvailableMemory, ObeysAnAncestorGroup) {
  put("proc/self/cgroup", "0::/a/b\n");
  put("sys/fs/cgroup/a/memory.max", "5000\n");
  put("sys/fs/cgroup/a/memory.stat", "file 3000\nanon 1000\n");
  put("sys/fs/cgroup/a/b/memory.max", "max\n");
  EXPECT_EQ(getAvailableMemory(root), 4000U);
}

TEST_F(AvailableMemory, ObeysAVersion1Group) {
  put("proc/self/cgroup", "4:memory:/a\n0::/\n");
  put("sys/fs/cgroup/memory/a/memory.limit_in_bytes", "5000\n");
  put("sys/fs/cgroup/memory/a/memory.stat", "total_rss 6000\n");
  EXPECT_EQ(getAvailableMemory(root), 0U);
}

TEST_F(AvailableMemory, CountsSharedMemory) {
  put("proc/self/cgroup", "0::/\n");
  put("sys/fs/cgroup/memory.max", "5000\n");
  put("sys/fs/cgroup/memory.stat", "anon 1000\nfile 3000\nshmem 2500\n");
  EXPECT_EQ(getAvailableMemory(root), 1500U);
  put("proc/self/cgroup", "4:memory:/\n");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
  put("sys/fs/cgroup/memory/memory.stat", "total_rss 1000\ntotal_shmem 500\n");
  EXPECT_EQ(getAvailableMemory(root), 3500U);
}

using AvailableCpus = AvailableMemory;

TEST_F(AvailableCpus, ObeyTheQuotaOfAnAncestorGroup) {
  int affinity = countAvailableCpus(root);
  put("proc/self/cgroup", "0::/a/b\n");
  put("sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
  EXPECT_EQ(countAvailableCpus(root), affinity);
  put("sys/fs/cgroup/a/cpu.max", "150000 100000\n");
  EXPECT_EQ(countAvailableCpus(root), std::min(affinity, 2));
  put("sys/fs/cgroup/a/cpu.max", "20000 100000\n");
  EXPECT_EQ(countAvailableCpus(root), 1);
}

TEST_F(AvailableCpus, ObeyAVersion1Group) {
  int affinity = countAvailableCpus(root);
  put("proc/self/cgroup", "5:cpuset:/b\n4:cpu,cpuacct:/a\n");
  put("sys/fs/cgroup/cpu/a/cpu.cfs_period_us", "100000\n");
  put("sys/fs/cgroup/cpu/a/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(countAvailableCpus(root), affinity);
  put("sys/fs/cgroup/cpu/a/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(countAvailableCpus(root), 1);
}

} // namespace
} // namespace tercet::os
