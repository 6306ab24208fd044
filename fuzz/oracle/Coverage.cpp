#include "fuzz/oracle/Coverage.h"

#include <span>

// The linker defines these around the counters, if there are any.
extern const uint64_t kFirstCounter[] asm("__start___llvm_prf_cnts")
    __attribute__((weak));
extern const uint64_t kEndOfCounters[] asm("__stop___llvm_prf_cnts")
    __attribute__((weak));

namespace tercet::fuzz {

std::vector<uint32_t> takeReachedRegions() {
  std::span<const uint64_t> counters(kFirstCounter, kEndOfCounters);
  static std::vector<uint64_t> before(counters.size());
  std::vector<uint32_t> reached;
  for (uint32_t i = 0; i < counters.size(); ++i)
    if (counters[i] != before[i]) {
      reached.push_back(i);
      before[i] = counters[i];
    }
  return reached;
}

} // namespace tercet::fuzz
