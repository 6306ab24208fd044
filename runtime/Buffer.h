#ifndef TERCET_RUNTIME_BUFFER_H
#define TERCET_RUNTIME_BUFFER_H

#include "runtime/abi/HostAbi.h"
#include "runtime/device/Device.h"

#include <atomic>
#include <deque>
#include <mutex>
#include <vector>

namespace tercet {

/// No buffer outlives its call or is seen by another.
struct abi::Buffer {
  enum class Kind {
    /// A weight, or an input that the call must leave as it is.
    ReadOnly,
    /// An input that may be written. Its tensor still owns the memory, and the
    /// call holds one of the references.
    Donated,
    /// Memory that goes back to the device with the last holder.
    Allocated,
  };

  Kind kind = Kind::ReadOnly;
  size_t logicalDevice = 0;
  /// A queue sets the address of an allocation, and then `owner`.
  DeviceMemory memory;
  Device *owner = nullptr;
  /// If set, the memory goes back through it. Without an owner, it is of its
  /// arena.
  Step *step = nullptr;
  /// For an allocation: the place in the host program that made it, or null.
  const char *where = nullptr;
  /// For an input that is not written: its bytes, if the host has them too.
  const char *onHost = nullptr;
  /// Those of the host program, which alone touches this.
  int64_t references = 0;
  /// One for all the references, and one for each queued command that uses it.
  std::atomic<int64_t> holders = 0;

  /// Whether the holder of a reference may write without anybody noticing,
  /// once the commands that were queued before are done.
  bool isExclusive() const {
    return kind != Kind::ReadOnly &&
           references == (kind == Kind::Donated ? 2 : 1);
  }
};

/// The buffers of one call. Their records are kept for the next.
class BufferTable {
public:
  /// Gives one reference.
  abi::Buffer *add(abi::Buffer::Kind kind, size_t logicalDevice,
                   DeviceMemory memory);

  void release(abi::Buffer *buffer);
  /// Gives up one of `holders`, on any thread.
  void letGo(abi::Buffer *buffer);
  /// Drops every holder that is left. No queue may be running.
  void clear();

  /// Of the buffers of kind `Allocated`, as the host program sees them.
  struct Usage {
    int64_t count = 0;
    size_t bytes = 0;
    size_t peakBytes = 0;
  };
  const Usage &getUsage() const { return usage; }

private:
  Usage usage;
  std::deque<abi::Buffer> records;
  /// How many of `records` this call has touched.
  size_t used = 0;
  std::mutex mutex;
  /// Those of them that are free again. It has room for all, so that releasing
  /// cannot fail.
  std::vector<abi::Buffer *> spare;
};

} // namespace tercet

#endif // TERCET_RUNTIME_BUFFER_H
