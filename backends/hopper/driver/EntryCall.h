#ifndef TERCET_BACKENDS_HOPPER_DRIVER_ENTRYCALL_H
#define TERCET_BACKENDS_HOPPER_DRIVER_ENTRYCALL_H

#include "backends/hopper/driver/HopperKernels.h"

#include "absl/container/inlined_vector.h"

namespace tercet::hopper {

inline constexpr size_t kMapWords = sizeof(CUtensorMap) / sizeof(int64_t);

/// A launch of an entry, with the parameters of abi/LaunchAbi.h.
struct EntryCall {
  using Parameters = absl::InlinedVector<void *, 64>;

  /// They point into this, and into `words`.
  Parameters listParameters();
  /// Within the context.
  absl::Status launch(const Gpu &gpu);

  const HopperKernels::Entry &entry;
  uint32_t blocks, threads, blocksPerCluster;
  uint64_t record, number;
  /// The launcher's words, and then those of the tensor maps.
  std::span<const int64_t> words;
  uint64_t row = 0;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_DRIVER_ENTRYCALL_H
