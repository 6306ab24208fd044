#include "runtime/Buffer.h"

#include "runtime/device/Step.h"

#include <algorithm>
#include <utility>

namespace tercet {

using abi::Buffer;

Buffer *BufferTable::add(Buffer::Kind kind, size_t logicalDevice,
                         DeviceMemory memory) {
  std::scoped_lock lock(mutex);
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
  buffer->kind = kind;
  buffer->logicalDevice = logicalDevice;
  buffer->memory = memory;
  buffer->where = buffer->onHost = nullptr;
  buffer->references = 1;
  buffer->holders.store(1, std::memory_order_relaxed);
  if (kind == Buffer::Kind::Allocated) {
    ++usage.count;
    usage.bytes += memory.size;
    usage.peakBytes = std::max(usage.peakBytes, usage.bytes);
  }
  return buffer;
}

static void freeMemory(Buffer &buffer) {
  Device *owner = std::exchange(buffer.owner, nullptr);
  if (Step *step = std::exchange(buffer.step, nullptr))
    step->free(buffer.memory);
  else if (owner)
    owner->free(buffer.memory);
}

void BufferTable::release(Buffer *buffer) {
  if (--buffer->references != 0)
    return;
  if (buffer->kind == Buffer::Kind::Allocated)
    usage.bytes -= buffer->memory.size;
  letGo(buffer);
}

void BufferTable::letGo(Buffer *buffer) {
  if (--buffer->holders != 0)
    return;
  freeMemory(*buffer);
  std::scoped_lock lock(mutex);
  spare.push_back(buffer);
}

void BufferTable::clear() {
  for (size_t i = 0; i < used; ++i)
    freeMemory(records[i]);
  used = 0;
  usage = {};
  spare.clear();
}

} // namespace tercet
