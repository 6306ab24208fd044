#include "backends/cpu/driver/MemoryPool.h"

#include "runtime/os/AvailableMemory.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

#include <algorithm>
#include <sanitizer/asan_interface.h>

namespace tercet::cpu {

/// Pages cost nothing until they are touched.
static constexpr size_t kMinChunkSize = size_t{128} << 20;
static constexpr size_t kPageSize = 4096;

/// A spare cache line follows each block. It keeps blocks of round sizes out of
/// each other's cache sets, and gives an empty block an address of its own.
static size_t getFootprint(size_t size) {
  return size + -size % MemoryPool::kAlignment + MemoryPool::kAlignment;
}

MemoryPool::Chunk::Chunk(os::Mapping pages)
    : mapping(std::move(pages)), blocks(mapping.getBytes()) {
  ASAN_POISON_MEMORY_REGION(mapping.getBytes().data(),
                            mapping.getBytes().size());
}

MemoryPool::Chunk::~Chunk() {
  ASAN_UNPOISON_MEMORY_REGION(mapping.getBytes().data(),
                              mapping.getBytes().size());
}

/// The new chunk replaces those that are unused, and is as large as they were
/// together: growing sizes leave no trail of chunks that are too small.
absl::Status MemoryPool::grow(size_t size) {
  size_t unused = 0;
  for (const Chunk &chunk : chunks)
    if (chunk.blocks.isUnused())
      unused += chunk.mapping.getBytes().size();
  std::erase_if(chunks,
                [](const Chunk &each) { return each.blocks.isUnused(); });

  uint64_t available = os::getAvailableMemory();
  if (size > available)
    return absl::ResourceExhaustedError(
        absl::StrCat("only ", available, " bytes of memory are available"));
  // What is promised here is handed out later with no further check.
  size_t generous =
      std::min<uint64_t>(std::max(unused, kMinChunkSize), available / 2);
  ABSL_ASSIGN_OR_RETURN(os::Mapping mapping,
                        os::Mapping::createAnonymous(std::max(size, generous)));
  // Only touched pages count against what the next check finds available.
  for (size_t offset = 0; offset < size; offset += kPageSize)
    static_cast<volatile char &>(mapping.getBytes()[offset]) = 0;
  chunks.emplace_back(std::move(mapping));
  return absl::OkStatus();
}

absl::StatusOr<std::span<char>> MemoryPool::allocate(size_t size) {
  // No machine has that much, and the footprint cannot wrap.
  size_t footprint = getFootprint(std::min(size, SIZE_MAX / 4));
  std::scoped_lock lock(mutex);
  char *start = nullptr;
  for (auto chunk = chunks.begin(); !start && chunk != chunks.end(); ++chunk)
    start = chunk->blocks.take(footprint);
  if (!start) {
    if (absl::Status grown = grow(footprint); !grown.ok())
      return absl::ResourceExhaustedError(
          absl::StrCat("cannot allocate ", size, " bytes: ", grown.message()));
    start = chunks.back().blocks.take(footprint);
  }
  ASAN_UNPOISON_MEMORY_REGION(start, size);
  return std::span(start, size);
}

void MemoryPool::free(std::span<char> block) {
  ASAN_POISON_MEMORY_REGION(block.data(), block.size());
  std::scoped_lock lock(mutex);
  for (Chunk &chunk : chunks)
    if (chunk.blocks.contains(block.data()))
      return chunk.blocks.give({block.data(), getFootprint(block.size())});
}

size_t MemoryPool::getMappedSize() const {
  std::scoped_lock lock(mutex);
  size_t size = 0;
  for (const Chunk &chunk : chunks)
    size += chunk.mapping.getBytes().size();
  return size;
}

} // namespace tercet::cpu
