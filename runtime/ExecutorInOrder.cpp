// What an executor does as one of several ranks (ranks/Exchange.h), or with a
// network (device/Network.h), or both. It has no threads then: it gives each
// command to its device in the order of the program.

#include "runtime/Executor.h"
#include "runtime/ranks/Exchange.h"

#include "absl/status/status_macros.h"

#include <algorithm>

namespace tercet {

using abi::Buffer;
using Kind = Command::Kind;

absl::Status Executor::advance(bool isOwn) {
  // A queue must not finish by itself, as it does when its log is full.
  constexpr int64_t kMostQueued = 1 << 15;
  if (network && position % kMostQueued == kMostQueued - 1)
    ABSL_RETURN_IF_ERROR(drainNetwork());
  ++position;
  return exchange ? exchange->advance(isOwn) : absl::OkStatus();
}

absl::Status Executor::runOwnPart(const Command &command) {
  if (!command.crossesDevices()) {
    bool isOwn = !bindings[getDevice()]->remoteRank;
    if (command.kind == Kind::Launch)
      ABSL_RETURN_IF_ERROR(advance(isOwn));
    if (!isOwn)
      return absl::OkStatus();
    for (const Buffer *buffer : command.buffers)
      if (exchange)
        ABSL_RETURN_IF_ERROR(exchange->await(buffer));
    return runAndMeasure(current, command);
  }
  // A rank that fails here has not come to this position.
  for (Buffer *result : command.buffers.last(command.buffers.size() / 2))
    if (!getRemoteRank(*result))
      ABSL_RETURN_IF_ERROR(allocateTarget(*result));
  ABSL_RETURN_IF_ERROR(advance(/*isOwn=*/false));
  std::vector<Message> messages = listMessages(command);
  std::erase_if(messages, [&](const Message &message) {
    return getRemoteRank(*message.from) && getRemoteRank(*message.to);
  });
  if (network)
    return sendThroughNetwork(messages);
  for (const Message &message : messages)
    ABSL_RETURN_IF_ERROR(sendThroughHost(message));
  return absl::OkStatus();
}

absl::Status Executor::sendThroughNetwork(std::span<const Message> messages) {
  std::vector<Network::Message> all;
  std::vector<Message> sent;
  for (const Message &message : messages) {
    bool sends = !getRemoteRank(*message.from),
         receives = !getRemoteRank(*message.to);
    all.push_back({message.from->logicalDevice, message.to->logicalDevice,
                   sends ? message.getSource().address : nullptr,
                   receives ? message.getTarget().address : nullptr,
                   message.size});
    if (sends)
      sent.push_back(message);
  }
  bool isQueued = all.empty();
  absl::Status status =
      isQueued ? absl::OkStatus() : measure(current, sent, [&] {
        absl::Status queued = network->exchange(all);
        isQueued = queued.ok();
        return queued;
      });
  // The other ranks would wait for these messages.
  if (!isQueued && exchange)
    exchange->stopAll();
  return status;
}

/// Waits until the buffer has its contents.
absl::Status Executor::settle(const Buffer &buffer) {
  ABSL_RETURN_IF_ERROR(exchange->await(&buffer));
  return getQueue(buffer.logicalDevice).finish();
}

/// The first command that uses the buffer waits for it.
void Executor::expect(int rank, const Message &message) {
  Device &device = *bindings[message.to->logicalDevice]->device;
  ++message.to->holders;
  exchange->expect(
      rank, message.to, message.size,
      device.sharesHostMemory() ? message.getTarget().address : nullptr,
      [this, &device, message](const ranks::Bytes &staged) {
        absl::Status status =
            staged.empty() ? absl::OkStatus()
                           : device.upload(staged.data(), message.getTarget());
        buffers.letGo(message.to);
        return status;
      });
}

absl::Status Executor::sendThroughHost(const Message &message) {
  const Buffer &from = *message.from;
  std::optional<int> source = getRemoteRank(from),
                     target = getRemoteRank(*message.to);
  // Every rank has the bytes of a small input.
  if (target && from.onHost)
    return absl::OkStatus();
  if (source && !from.onHost) {
    expect(*source, message);
    return absl::OkStatus();
  }
  if (!source)
    ABSL_RETURN_IF_ERROR(settle(from));
  return measure(current, {&message, 1}, [&]() -> absl::Status {
    if (source)
      return bindings[message.to->logicalDevice]->device->upload(
          from.onHost + message.fromOffset, message.getTarget());
    if (!target)
      return move(current, message);
    // A copy, so that the buffer may be updated or freed at once.
    ranks::Bytes bytes(message.size);
    ABSL_RETURN_IF_ERROR(bindings[from.logicalDevice]->device->download(
        message.getSource(), bytes.data()));
    return exchange->send(*target, std::move(bytes));
  });
}

/// Waits for all of this process's devices. They work on after a check has
/// failed, on any values, so only the earliest failure means anything.
absl::Status Executor::drainNetwork() {
  absl::Status status;
  if (exchange)
    status = exchange->pollUntil([&] {
      // All are asked, since a simulated GPU works only then.
      return std::ranges::count_if(lanes, [](const Lane &lane) {
               return lane.queue && !lane.queue->isIdle();
             }) == 0;
    });
  if (!status.ok()) {
    network->abort();
    exchange->stopAll();
  }
  absl::Status earliest;
  int64_t failedAt = INT64_MAX;
  for (const Lane &lane : lanes) {
    absl::Status own = lane.queue ? lane.queue->finish() : absl::OkStatus();
    if (own.ok())
      continue;
    // What is no check, such as a GPU's fault, explains any that has failed.
    if (int64_t at = lane.queue->getFailedPosition().value_or(0);
        at < failedAt) {
      earliest = own;
      failedAt = at;
    }
  }
  if (status.ok() && !earliest.ok() && exchange)
    exchange->blame(failedAt);
  return status.ok() ? earliest : status;
}

/// All ranks learn the bytes, since they must take the same branches.
absl::Status Executor::readInOrder(const Buffer &buffer, DeviceMemory from,
                                   std::span<char> to) {
  if (to.empty())
    return absl::OkStatus();
  std::optional<int> owner = getRemoteRank(buffer);
  ABSL_RETURN_IF_ERROR(advance(/*isOwn=*/false));
  if (network)
    ABSL_RETURN_IF_ERROR(drainNetwork());
  else if (!owner)
    ABSL_RETURN_IF_ERROR(settle(buffer));
  // The bytes mean nothing if a check has failed on any rank.
  if (exchange && usesNetwork)
    ABSL_RETURN_IF_ERROR(exchange->meet());
  if (!owner)
    ABSL_RETURN_IF_ERROR(
        bindings[buffer.logicalDevice]->device->download(from, to.data()));
  if (!exchange)
    return absl::OkStatus();
  return exchange->broadcast(
      owner.value_or(exchange->getRank()),
      {reinterpret_cast<uint8_t *>(to.data()), to.size()});
}

} // namespace tercet
