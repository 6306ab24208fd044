#include "backends/cpu/driver/Features.h"

#include "runtime/testing/Expect.h"

#include <algorithm>
#include <fstream>

namespace tercet::cpu {
namespace {

using Names = std::vector<std::string>;

TEST(Features, NamesAllThatAreMissing) {
  EXPECT_OK(checkFeatures(Names{"avx"}, Names{"sse3", "avx"}));
  EXPECT_ERROR(checkFeatures(Names{"avx2", "avx", "avx512f"}, Names{"avx"}),
               ": avx2, avx512f;");
}

TEST(Features, AgreeWithTheKernel) {
  std::ifstream cpuinfo("/proc/cpuinfo");
  Names words(std::istream_iterator<std::string>(cpuinfo), {});
  for (const char *name : {"avx2", "fma", "f16c", "movbe", "avx512bw"})
    EXPECT_EQ(checkFeatures(Names{name}, getHostFeatures()).ok(),
              std::ranges::count(words, name) != 0)
        << name;
}

} // namespace
} // namespace tercet::cpu
