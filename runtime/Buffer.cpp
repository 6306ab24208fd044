#include "runtime/Buffer.h"

#include "absl/status/status_macros.h"

namespace tercet {

using abi::Buffer;

Buffer *BufferTable::add(Buffer::Kind kind, DeviceMemory memory) {
  Buffer *buffer = nullptr;
  if (!spare.empty()) {
    buffer = spare.back();
    spare.pop_back();
  } else {
    if (used == spare.capacity())
      spare.reserve(2 * used + 1);
    if (used == records.size())
      records.emplace_back();
    buffer = &records[used++];
  }
  *buffer = {kind, memory, 1};
  return buffer;
}

absl::StatusOr<Buffer *> BufferTable::allocate(size_t size) {
  // The record comes first, so that no failure can lose the memory.
  Buffer *buffer = add(Buffer::Kind::ReadOnly, {});
  ABSL_ASSIGN_OR_RETURN(buffer->memory, device.allocate(size));
  buffer->kind = Buffer::Kind::Allocated;
  return buffer;
}

void BufferTable::release(Buffer *buffer) {
  if (--buffer->references != 0)
    return;
  if (buffer->kind == Buffer::Kind::Allocated)
    device.free(buffer->memory);
  spare.push_back(buffer);
}

void BufferTable::clear() {
  for (size_t i = 0; i < used; ++i)
    if (records[i].references != 0 &&
        records[i].kind == Buffer::Kind::Allocated)
      device.free(records[i].memory);
  used = 0;
  spare.clear();
}

} // namespace tercet
