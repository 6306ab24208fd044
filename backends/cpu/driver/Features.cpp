#include "backends/cpu/driver/Features.h"

#include "backends/cpu/abi/KernelAbi.h"
#include "runtime/error/Printable.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

#include <algorithm>
#include <cpuid.h>
#include <cstdlib>
#include <cstring>
#include <ranges>
#include <sys/syscall.h>
#include <unistd.h>

namespace tercet::cpu {

std::vector<std::string> getHostFeatures() {
  __builtin_cpu_init();
  std::vector<std::string> features;
  // The builtin takes only literals.
#define TERCET_DETECT(name)                                                    \
  if (__builtin_cpu_supports(name))                                            \
  features.emplace_back(name)
  TERCET_DETECT("sse3");
  TERCET_DETECT("ssse3");
  TERCET_DETECT("sse4.1");
  TERCET_DETECT("sse4.2");
  TERCET_DETECT("popcnt");
  TERCET_DETECT("avx");
  TERCET_DETECT("avx2");
  TERCET_DETECT("fma");
  TERCET_DETECT("f16c");
  TERCET_DETECT("bmi");
  TERCET_DETECT("bmi2");
  TERCET_DETECT("lzcnt");
  TERCET_DETECT("movbe");
  TERCET_DETECT("avx512f");
  TERCET_DETECT("avx512vl");
  TERCET_DETECT("avx512bw");
  TERCET_DETECT("avx512dq");
  TERCET_DETECT("avx512cd");
  TERCET_DETECT("avx512vnni");
  TERCET_DETECT("avxvnni");
  TERCET_DETECT("avx512bf16");
  TERCET_DETECT("amx-tile");
  TERCET_DETECT("amx-int8");
  TERCET_DETECT("amx-bf16");
#undef TERCET_DETECT
  if (const char *hidden = std::getenv("TERCET_CPU_WITHOUT"))
    for (auto name : std::views::split(std::string_view(hidden), ','))
      std::erase(features, std::string_view(name.begin(), name.end()));
  return features;
}

absl::Status requestAmx() {
  // ARCH_REQ_XCOMP_PERM and XFEATURE_XTILEDATA, which older headers lack.
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  if (syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0)
    return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "the artifact needs AMX, and the operating system refuses it (",
      errno == ENOSPC ? "a thread's alternate signal stack is too small"
                      : std::strerror(errno),
      "); compile it here, or with --disable matrix-units"));
}

absl::Status checkFeatures(std::span<const std::string> needed,
                           std::span<const std::string> present) {
  std::vector<std::string> missing;
  for (const std::string &feature : needed)
    if (feature != kFinishingFeature &&
        std::ranges::find(present, feature) == present.end())
      missing.push_back(printable(feature));
  if (missing.empty())
    return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "the artifact needs CPU features that this machine lacks or this "
      "runtime does not know: ",
      absl::StrJoin(missing, ", "),
      "; compile it here, or with --cpu x86-64 for any machine"));
}

std::string getHostBrand() {
  // Three leaves of four registers, and a terminator.
  unsigned words[13] = {};
  for (size_t i = 0; i < 12; i += 4)
    __get_cpuid(0x80000002 + i / 4, &words[i], &words[i + 1], &words[i + 2],
                &words[i + 3]);
  return printable(
      absl::StripAsciiWhitespace(reinterpret_cast<const char *>(words)));
}

} // namespace tercet::cpu
