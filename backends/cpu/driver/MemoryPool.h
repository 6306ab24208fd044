#ifndef TERCET_BACKENDS_CPU_DRIVER_MEMORYPOOL_H
#define TERCET_BACKENDS_CPU_DRIVER_MEMORYPOOL_H

#include "runtime/device/FirstFit.h"
#include "runtime/os/Mapping.h"

#include "absl/status/statusor.h"

#include <mutex>
#include <span>
#include <vector>

namespace tercet::cpu {

/// Carves blocks out of large mappings, which it keeps. The pages in use stay
/// few and in cache whatever the sizes. Safe for several threads.
class MemoryPool {
public:
  static constexpr size_t kAlignment = 64;

  /// Fails, rather than overcommits, if the machine cannot back the block.
  absl::StatusOr<std::span<char>> allocate(size_t size);
  /// `block` is exactly what `allocate` gave.
  void free(std::span<char> block);

  size_t getMappedSize() const;

private:
  struct Chunk {
    explicit Chunk(os::Mapping pages);
    Chunk(Chunk &&) = default;
    Chunk &operator=(Chunk &&) = default;
    ~Chunk();

    os::Mapping mapping;
    FirstFit blocks;
  };

  absl::Status grow(size_t size);

  mutable std::mutex mutex;
  std::vector<Chunk> chunks;
};

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_DRIVER_MEMORYPOOL_H
