// How the Hopper driver runs compiled kernels. Released artifacts depend on it.
//
// A kernel has a launcher, which is host code that looks at the sizes, and
// launches some of the kernel's entries. The parameters of an entry are its
// tensor maps, the address of the `FailureRecord`, the launch's number, and
// then the launcher's words.
//
// An entry that `takes_row` has one more: null, or the address of its row of a
// step's table (runtime/device/Step.h). It then takes the words that are no
// addresses from there, and its blocks past the row's count end at once.

#ifndef TERCET_BACKENDS_HOPPER_ABI_LAUNCHABI_H
#define TERCET_BACKENDS_HOPPER_ABI_LAUNCHABI_H

#include "runtime/abi/Counters.h"
#include "runtime/abi/HostAbi.h"

namespace tercet::hopper {

/// CUDA 13.3, as its driver counts releases. The ptxas of an older one, alone
/// or within a driver, may reuse registers that a WGMMA still reads as an
/// operand.
inline constexpr int kFirstSoundRelease = 13030;

/// In a row, the launcher's words follow these. The first has the blocks in its
/// low 32 bits.
inline constexpr size_t kGridWords = 2;

/// One run of a launcher. It keeps the first error, after which the table does
/// nothing.
struct Dispatch;

/// Dimensions are listed from the contiguous one. The box spans the first two.
struct TensorMapRequest {
  static constexpr int kSlots = 3;
  static constexpr int kMaxRank = 5;

  struct Dimension {
    int64_t size;
    int64_t strideBytes;
  };

  void *address;
  int64_t elementBytes;
  int64_t box[2];
  int64_t rank;
  Dimension dimensions[kMaxRank];
};

struct LaunchTable {
  /// Uninitialised memory that lasts for the launches of this dispatch.
  void *(*allocate)(Dispatch *, int64_t count, int64_t bitsEach);
  /// The swizzle is as wide as the box.
  void (*mapTensor)(Dispatch *, int64_t slot, const TensorMapRequest *);
  /// There may be no blocks.
  void (*launch)(Dispatch *, int64_t entry, int64_t blocks, int64_t threads,
                 int64_t blocksPerCluster, int64_t wordCount,
                 const int64_t *words);
  /// Gives those of runtime/abi/Counters.h.
  void *(*getCounters)(Dispatch *);
};

/// Kernel N exports this as `tercet_launch_N`. Every buffer is aligned to 64
/// bytes, and padded to a multiple of 4.
using LaunchFunction = void (*)(const LaunchTable *, Dispatch *,
                                void *const *buffers, const int64_t *scalars,
                                int64_t multiprocessors);
inline constexpr char kLauncherPrefix[] = "tercet_launch_";

/// In the device's memory. It starts as all ones, and is only ever lowered
/// atomically, so that the first thread of the first launch to fail is
/// reported, however threads are timed.
struct FailureRecord {
  static constexpr int kPieceBits = 16;
  static constexpr int kPieces = sizeof(abi::Failure) * 8 / kPieceBits;

  uint64_t launch;
  /// Each has the thread's number in the grid, above a piece of its
  /// `abi::Failure`. In that, a string is its number in the module.
  uint64_t pieces[kPieces];
};
static_assert(sizeof(FailureRecord) <= abi::kCountersOffset);

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_ABI_LAUNCHABI_H
