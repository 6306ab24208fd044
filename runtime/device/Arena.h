#ifndef TERCET_RUNTIME_DEVICE_ARENA_H
#define TERCET_RUNTIME_DEVICE_ARENA_H

#include "runtime/device/Device.h"
#include "runtime/device/FirstFit.h"

namespace tercet {

/// A GPU's memory for the tensors that do not outlive a call. A call that asks
/// for about the same sizes as the last gets the same addresses, and the device
/// is not asked at all.
class Arena {
public:
  explicit Arena(Device &device) : device(device) {}
  Arena(const Arena &) = delete;
  ~Arena();

  /// What a block of `size` bytes takes, so that it can grow and move no other.
  static size_t roundUp(size_t size);

  /// Null if it has to grow first.
  void *take(size_t size);
  /// False if the block is not one of its own.
  bool give(DeviceMemory block);
  /// Makes room for a block, and gives its unused chunks back to the device. No
  /// command that has yet to be submitted may refer to those.
  absl::Status grow(size_t size);

private:
  struct Chunk {
    DeviceMemory memory;
    FirstFit blocks;
  };

  Device &device;
  std::vector<Chunk> chunks;
};

} // namespace tercet

#endif // TERCET_RUNTIME_DEVICE_ARENA_H
