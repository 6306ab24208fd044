#include "backends/cpu/driver/MemoryPool.h"

#include "runtime/testing/Expect.h"

#include <algorithm>
#include <random>

namespace tercet::cpu {
namespace {

TEST(MemoryPool, BlocksAreAlignedAndApart) {
  MemoryPool pool;
  std::mt19937 random(1);
  std::vector<std::span<char>> blocks(100);
  for (int step = 0; step < 5000; ++step) {
    size_t slot = random() % blocks.size();
    std::span<char> &block = blocks[slot];
    if (block.data()) {
      ASSERT_EQ(std::ranges::count(block, slot), std::ssize(block));
      pool.free(block);
    }
    block = *pool.allocate(random() % 4 == 0 ? 0 : random() % 5000);
    ASSERT_EQ(reinterpret_cast<uintptr_t>(block.data()) % 64, 0U);
    std::ranges::fill(block, static_cast<char>(slot));
  }
}

TEST(MemoryPool, FreedNeighboursMerge) {
  MemoryPool pool;
  std::span<char> a = *pool.allocate(1000), b = *pool.allocate(1000),
                  c = *pool.allocate(1000);
  ASSERT_OK(pool.allocate(1));
  for (std::span<char> block : {a, c, b})
    pool.free(block);
  EXPECT_EQ(pool.allocate(3000)->data(), static_cast<void *>(a.data()));
}

TEST(MemoryPool, GrowingSizesLeaveNoTrail) {
  MemoryPool pool;
  for (size_t mebibytes : {1, 130, 140, 150})
    pool.free(*pool.allocate(mebibytes << 20));
  EXPECT_LE(pool.getMappedSize(), size_t{152} << 20);
}

TEST(MemoryPool, RefusesWhatTheMachineCannotBack) {
  MemoryPool pool;
  EXPECT_ERROR(pool.allocate(size_t{1} << 45), "bytes of memory are available");
  EXPECT_ERROR(pool.allocate(SIZE_MAX), "cannot allocate");
  EXPECT_OK(pool.allocate(1));
}

} // namespace
} // namespace tercet::cpu
