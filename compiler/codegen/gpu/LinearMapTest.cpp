#include "compiler/codegen/gpu/LinearMap.h"

#include "gtest/gtest.h"

#include <random>

namespace tercet::gpu {
namespace {

TEST(LinearMap, GivesTheExamplesOfItsHeader) {
  LinearMap rows = LinearMap::strided(4, 4), columns = LinearMap::strided(4, 1);
  LinearMap transpose = rows.then(columns), swizzle({1, 2, 5, 10});
  EXPECT_EQ(rows(3), 12);
  EXPECT_EQ(transpose.after(rows), columns);
  EXPECT_EQ(transpose.slice(2), columns);
  for (int64_t index = 0; index < 16; ++index)
    EXPECT_EQ(swizzle(index), index ^ index / 4);
}

TEST(LinearMap, KnowsWhatItLoses) {
  LinearMap map({4, 0, 6});
  EXPECT_EQ(map.getInputBits(), 0b101);
  EXPECT_EQ(map.getOutputBits(), 6);
  EXPECT_EQ(map.solve(2), 0b101);
  EXPECT_EQ(map.solve(1), std::nullopt);
}

TEST(LinearMap, InvertsAnyBijection) {
  std::mt19937 random(1);
  LinearMap identity = LinearMap::strided(256, 1);
  llvm::SmallVector<int64_t> bases(identity.getBases());
  for (int round = 0; round < 500; ++round) {
    size_t from = random() % 8;
    bases[(from + 1 + random() % 7) % 8] ^= bases[from];
    LinearMap map(bases);
    ASSERT_EQ(map.invert().after(map), identity);
  }
}

} // namespace
} // namespace tercet::gpu
