#ifndef TERCET_BACKENDS_HOPPER_SIM_INSTRUCTIONS_TENSORBOX_H
#define TERCET_BACKENDS_HOPPER_SIM_INSTRUCTIONS_TENSORBOX_H

#include "backends/hopper/sim/machine/Launch.h"
#include "backends/hopper/sim/machine/TensorMap.h"

#include <span>

namespace tercet::sim {

/// What a bulk copy moves, in chunks of 16 bytes.
struct BulkLayout {
  static constexpr uint32_t kChunkBytes = 16;

  struct Chunk {
    uint32_t shared;
    char *global;
    /// The rest is outside the tensor.
    uint32_t size;
  };

  uint64_t countGlobalBytes() const;

  std::vector<Chunk> chunks;
  /// What each pair of bytes outside the tensor is read as.
  uint16_t fill = 0;
};

/// The box whose corner is at `start`, when it lies at `shared`. Throws for one
/// that TMA does not take.
BulkLayout layOutBox(Launch &launch, const TensorMap &map,
                     std::span<const int32_t> start, uint32_t shared,
                     bool isStore);

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_INSTRUCTIONS_TENSORBOX_H
