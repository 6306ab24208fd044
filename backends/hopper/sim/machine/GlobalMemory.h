#ifndef TERCET_BACKENDS_HOPPER_SIM_MACHINE_GLOBALMEMORY_H
#define TERCET_BACKENDS_HOPPER_SIM_MACHINE_GLOBALMEMORY_H

#include <cstdint>
#include <map>
#include <memory>
#include <optional>

namespace tercet::sim {

struct Allocation {
  uint64_t address = 0;
  uint64_t size = 0;
  /// None for pinned host memory.
  std::optional<int> device;
  /// Whatever frees it by going away.
  const void *owner = nullptr;
  /// False until the stream that allocates it gets there.
  bool isReady = true;
  std::unique_ptr<char[]> bytes;
};

/// The one address space of all devices. The host cannot follow a device's
/// address, and none is used twice.
class GlobalMemory {
public:
  /// All of its bits are set, so that floats are NaN until they are written.
  Allocation &allocate(uint64_t size, std::optional<int> device,
                       const void *owner);
  void free(uint64_t address);
  void freeAll(const void *owner);

  /// The one that holds the byte at `address`, or null.
  Allocation *find(uint64_t address);
  uint64_t countBytes(int device) const;

  /// Throws unless all the bytes are in one allocation, which is ready. Those
  /// of a device need its bit in `devices`.
  char *locate(uint64_t address, uint64_t size, uint64_t devices = ~0ULL);

private:
  std::map<uint64_t, Allocation> allocations;
  Allocation *recent = nullptr;
  uint64_t next = uint64_t{1} << 48;
};

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_MACHINE_GLOBALMEMORY_H
