#ifndef TERCET_RUNTIME_BUFFER_H
#define TERCET_RUNTIME_BUFFER_H

#include "runtime/abi/HostAbi.h"
#include "runtime/device/Device.h"

#include <deque>
#include <vector>

namespace tercet {

/// No buffer outlives its call or is seen by another, so counts are not atomic.
struct abi::Buffer {
  enum class Kind {
    /// A weight, or an input that the call must leave as it is.
    ReadOnly,
    /// An input that may be written. Its tensor still owns the memory, and the
    /// call holds one of the references.
    Donated,
    /// Memory that goes back to the device with the last reference.
    Allocated,
  };

  Kind kind = Kind::ReadOnly;
  DeviceMemory memory;
  int64_t references = 0;

  /// Whether the holder of a reference may write without anybody noticing.
  bool isExclusive() const {
    return kind != Kind::ReadOnly &&
           references == (kind == Kind::Donated ? 2 : 1);
  }
};

/// The buffers of one call. Their records are kept for the next.
class BufferTable {
public:
  explicit BufferTable(Device &device) : device(device) {}

  /// Each of these gives one reference.
  abi::Buffer *add(abi::Buffer::Kind kind, DeviceMemory memory);
  absl::StatusOr<abi::Buffer *> allocate(size_t size);

  void release(abi::Buffer *buffer);
  /// Drops every reference that is left.
  void clear();

private:
  Device &device;
  std::deque<abi::Buffer> records;
  /// How many of `records` this call has touched.
  size_t used = 0;
  /// Those of them that are free again. It has room for all, so that releasing
  /// cannot fail.
  std::vector<abi::Buffer *> spare;
};

} // namespace tercet

#endif // TERCET_RUNTIME_BUFFER_H
