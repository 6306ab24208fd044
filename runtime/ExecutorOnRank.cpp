// What an executor does as one of several ranks (ranks/Exchange.h).

#include "runtime/Executor.h"
#include "runtime/ranks/Exchange.h"

#include "absl/status/status_macros.h"

namespace tercet {

using abi::Buffer;
using Kind = Command::Kind;

/// Every rank has the bytes of a small input.
static bool needsMessage(const Buffer &from) {
  return !from.onHost && from.memory.size != 0;
}

absl::Status Executor::runOwnPart(const Command &command) {
  if (command.kind != Kind::Transfer) {
    bool isOwn = !bindings[getDevice()]->remoteRank;
    if (command.kind == Kind::Launch)
      ABSL_RETURN_IF_ERROR(exchange->advance(isOwn));
    if (!isOwn)
      return absl::OkStatus();
    for (const Buffer *buffer : command.buffers)
      ABSL_RETURN_IF_ERROR(exchange->await(buffer));
    return runAndMeasure(current, command);
  }
  const Buffer &from = *command.buffers[0];
  Buffer &to = *command.buffers[1];
  std::optional<int> source = getRemoteRank(from), target = getRemoteRank(to);
  ABSL_RETURN_IF_ERROR(exchange->advance(/*isOwn=*/false));
  if (target && (source || !needsMessage(from)))
    return absl::OkStatus();
  if (source && needsMessage(from))
    return expect(*source, to);
  if (!source)
    ABSL_RETURN_IF_ERROR(settle(from));
  return runAndMeasure(current, command);
}

/// Waits until the buffer has its contents.
absl::Status Executor::settle(const Buffer &buffer) {
  ABSL_RETURN_IF_ERROR(exchange->await(&buffer));
  return getQueue(buffer.logicalDevice).finish();
}

/// The first command that uses the buffer waits for it.
absl::Status Executor::expect(int rank, Buffer &to) {
  Device &device = *bindings[to.logicalDevice]->device;
  ABSL_RETURN_IF_ERROR(giveMemory(to, device));
  ++to.holders;
  exchange->expect(rank, &to, to.memory.size,
                   device.sharesHostMemory() ? to.memory.address : nullptr,
                   [this, &device, &to](const ranks::Bytes &staged) {
                     absl::Status status =
                         staged.empty()
                             ? absl::OkStatus()
                             : device.upload(staged.data(), to.memory);
                     buffers.letGo(&to);
                     return status;
                   });
  return absl::OkStatus();
}

absl::Status Executor::transferOnRank(const Buffer &from, Buffer &to) {
  if (std::optional<int> target = getRemoteRank(to)) {
    // A copy, so that the buffer may be updated or freed at once.
    ranks::Bytes bytes(from.memory.size);
    ABSL_RETURN_IF_ERROR(bindings[from.logicalDevice]->device->download(
        from.memory, bytes.data()));
    return exchange->send(*target, std::move(bytes));
  }
  Device &device = *bindings[to.logicalDevice]->device;
  ABSL_RETURN_IF_ERROR(giveMemory(to, device));
  return to.memory.size == 0 ? absl::OkStatus()
                             : device.upload(from.onHost, to.memory);
}

/// All ranks learn the bytes, since they must take the same branches.
absl::Status Executor::readOnRank(const Buffer &buffer, DeviceMemory from,
                                  std::span<char> to) {
  if (to.empty())
    return absl::OkStatus();
  std::optional<int> owner = getRemoteRank(buffer);
  ABSL_RETURN_IF_ERROR(exchange->advance(/*isOwn=*/false));
  if (!owner) {
    ABSL_RETURN_IF_ERROR(settle(buffer));
    ABSL_RETURN_IF_ERROR(
        bindings[buffer.logicalDevice]->device->download(from, to.data()));
  }
  return exchange->broadcast(
      owner.value_or(exchange->getRank()),
      {reinterpret_cast<uint8_t *>(to.data()), to.size()});
}

} // namespace tercet
