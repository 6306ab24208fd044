#ifndef TERCET_BACKENDS_CPU_DRIVER_MEMORYPOOL_H
#define TERCET_BACKENDS_CPU_DRIVER_MEMORYPOOL_H

#include "runtime/os/Mapping.h"

#include "absl/status/statusor.h"

#include <mutex>
#include <span>
#include <vector>

namespace tercet::cpu {

/// Carves blocks out of large mappings, which it keeps. A block goes to the
/// lowest place where it fits and merges with its neighbours when freed, so the
/// pages in use stay few and in cache whatever the sizes, and a sequence of
/// requests that repeats gets the same addresses. Safe for several threads.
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

    /// Null if there is no room.
    char *take(size_t size);
    void give(std::span<char> range);

    os::Mapping mapping;
    /// In order of address; no two touch. There is always room for one more
    /// than `blockCount`, so that freeing cannot fail.
    std::vector<std::span<char>> holes;
    size_t blockCount = 0;
  };

  absl::Status grow(size_t size);

  mutable std::mutex mutex;
  std::vector<Chunk> chunks;
};

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_DRIVER_MEMORYPOOL_H
