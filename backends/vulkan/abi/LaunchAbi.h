// How the Vulkan driver runs compiled kernels. Released artifacts depend on it.
//
// A kernel has a launcher, which is host code that looks at the sizes, and
// launches some of the kernel's entries. An entry's push constants are 64-bit
// words:
//  - the address of the `FailureRecord`;
//  - the launch's number, and above that, what to add to a workgroup's number;
//  - the launcher's words, or if there is no room for them, their address.

#ifndef TERCET_BACKENDS_VULKAN_ABI_LAUNCHABI_H
#define TERCET_BACKENDS_VULKAN_ABI_LAUNCHABI_H

#include "runtime/abi/Counters.h"
#include "runtime/abi/HostAbi.h"

#include <cstddef>

namespace tercet::vulkan {

inline constexpr char kEntryName[] = "main";
/// 128 bytes is what every device has.
inline constexpr size_t kPushedWords = 16, kFixedWords = 2;
inline constexpr size_t kMostPushedArguments = kPushedWords - kFixedWords;
/// Set in a launch's number: the words are passed by address, room or not.
inline constexpr uint64_t kWordsInMemory = uint64_t{1} << 31;
/// Entries index in 32 bits.
inline constexpr int64_t kMaxSize = INT32_MAX;

/// One run of a launcher. It keeps the first error, after which the table does
/// nothing.
struct Dispatch;

struct LaunchTable {
  /// Uninitialised memory that lasts for the launches of this dispatch.
  void *(*allocate)(Dispatch *, int64_t count, int64_t bitsEach);
  /// There may be no blocks. `sizes` is the bitwise or of all that the entry
  /// takes to be from 0 to `kMaxSize`, and the launch fails unless it is too.
  void (*launch)(Dispatch *, int64_t entry, int64_t blocks, int64_t threads,
                 int64_t sizes, int64_t wordCount, const int64_t *words);
  /// Gives those of runtime/abi/Counters.h.
  void *(*getCounters)(Dispatch *);
  /// A guess, unless the driver tells.
  int64_t (*countMultiprocessors)(Dispatch *);
};

/// Kernel N exports this as `tercet_launch_N`. Every buffer is aligned to 64
/// bytes, and padded to a multiple of 4.
using LaunchFunction = void (*)(const LaunchTable *, Dispatch *,
                                void *const *buffers, const int64_t *scalars,
                                int64_t subgroupSize);
inline constexpr char kLauncherPrefix[] = "tercet_launch_";

/// In the device's memory. It starts as all ones, and is only ever lowered
/// atomically, so that the first thread of the first launch to fail is
/// reported, however threads are timed.
struct FailureRecord {
  /// The number of a check of the kernel, and then its values.
  static constexpr int kWords = 1 + abi::Failure::kMaxValues;

  uint32_t launch;
  /// Its number in the grid.
  uint32_t thread;
  /// Each has that number, above one bit of a word.
  uint32_t bits[kWords][64];
};
static_assert(sizeof(FailureRecord) <= abi::kCountersOffset);

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_ABI_LAUNCHABI_H
