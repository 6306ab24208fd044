// A GPU's queue has counters in the device's memory, by which the blocks of a
// launch find out which of them is the last to end. Artifacts depend on this.

#ifndef TERCET_RUNTIME_ABI_COUNTERS_H
#define TERCET_RUNTIME_ABI_COUNTERS_H

#include <cstddef>
#include <cstdint>

namespace tercet::abi {

/// Each is 32 bits, and all ones between launches.
inline constexpr int64_t kCounters = 2048;
/// They follow the queue's record of failures, and are cleared with it.
inline constexpr size_t kCountersOffset = 2048,
                        kCountersEnd = kCountersOffset + kCounters * 4;

} // namespace tercet::abi

#endif // TERCET_RUNTIME_ABI_COUNTERS_H
