#include "backends/hopper/sim/machine/GlobalMemory.h"

#include "backends/hopper/sim/Fault.h"

#include <cstring>

namespace tercet::sim {

/// What CUDA promises. Addresses are odd multiples of it.
constexpr uint64_t kAlignment = 256;
/// Between allocations, so that an overrun does not reach the next.
constexpr uint64_t kGap = uint64_t{1} << 32;

Allocation &GlobalMemory::allocate(uint64_t size, std::optional<int> device,
                                   const void *owner) {
  auto bytes = std::make_unique_for_overwrite<char[]>(size + kAlignment);
  std::memset(bytes.get(), 0xFF, size + kAlignment);
  uint64_t address = next + kAlignment;
  if (device)
    next += (size / kGap + 2) * kGap;
  else
    address = (reinterpret_cast<uint64_t>(bytes.get()) | (kAlignment - 1)) + 1;
  return allocations[address] = {address, size, device,
                                 owner,   true, std::move(bytes)};
}

void GlobalMemory::free(uint64_t address) {
  recent = nullptr;
  allocations.erase(address);
}

void GlobalMemory::freeAll(const void *owner) {
  recent = nullptr;
  std::erase_if(allocations,
                [&](const auto &entry) { return entry.second.owner == owner; });
}

Allocation *GlobalMemory::find(uint64_t address) {
  if (recent && address - recent->address < recent->size)
    return recent;
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin())
    return nullptr;
  recent = &std::prev(after)->second;
  return address - recent->address < recent->size ? recent : nullptr;
}

uint64_t GlobalMemory::countBytes(int device) const {
  uint64_t bytes = 0;
  for (const auto &[address, allocation] : allocations)
    bytes += allocation.device == device ? allocation.size : 0;
  return bytes;
}

char *GlobalMemory::locate(uint64_t address, uint64_t size, uint64_t devices) {
  Allocation *allocation = find(address);
  if (!allocation || size > allocation->address + allocation->size - address) {
    auto near = allocations.lower_bound(address - kGap / 2);
    bool isNear = near != allocations.end() && near->first < address + kGap / 2;
    if (!allocation && isNear)
      allocation = &near->second;
    fail(CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds: ", size, " bytes at ",
         allocation
             ? absl::StrCat("offset ",
                            static_cast<int64_t>(address - allocation->address),
                            " of an allocation of ", allocation->size)
             : hex(address) + ", which is not allocated");
  }
  if (!allocation->isReady)
    fail(CUDA_ERROR_ILLEGAL_ADDRESS, hex(address),
         " is used before the stream that allocates it has done so");
  if (!allocation->device)
    return reinterpret_cast<char *>(address);
  if (!(devices >> *allocation->device & 1))
    fail(CUDA_ERROR_ILLEGAL_ADDRESS, hex(address), " is on device ",
         *allocation->device, ", and peer access to that is not enabled");
  return &allocation->bytes[address - allocation->address];
}

} // namespace tercet::sim
