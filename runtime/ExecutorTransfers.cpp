// Transfers and collectives as messages, and how copy queues move those.

#include "runtime/Executor.h"
#include "runtime/error/Failure.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace tercet {

using abi::Buffer;

DeviceMemory Executor::Message::getSource() const {
  return {static_cast<char *>(from->memory.address) + fromOffset, size};
}

DeviceMemory Executor::Message::getTarget() const {
  return {static_cast<char *>(to->memory.address) + toOffset, size};
}

std::vector<Executor::Message> Executor::listMessages(const Command &command) {
  size_t count = command.buffers.size() / 2;
  size_t size = command.buffers.back()->memory.size / count;
  std::vector<Message> messages;
  for (size_t source = 0; size != 0 && source < count; ++source)
    for (size_t target = 0; target < count; ++target)
      messages.push_back(
          {command.buffers[source], command.buffers[count + target],
           command.scatters ? target * size : 0, source * size, size});
  return messages;
}

absl::Status Executor::allocateTarget(Buffer &to) {
  const Binding &target = *bindings[to.logicalDevice];
  absl::Status status = giveMemory(
      to, isInOrder() || to.memory.size == 0 ? *target.device : *target.copier);
  if (status.ok())
    return status;
  return locate(status, absl::StrCat("a transfer of ", to.memory.size,
                                     " bytes to device ", to.logicalDevice)
                            .c_str());
}

absl::Status Executor::move(size_t queue, const Message &message) {
  auto getEnd = [&](const Buffer *buffer, DeviceMemory memory) {
    const Binding &binding = *bindings[buffer->logicalDevice];
    return Transport::End{buffer->logicalDevice,
                          isInOrder() ? *binding.device : *binding.copier,
                          memory};
  };
  Transport::End source = getEnd(message.from, message.getSource()),
                 target = getEnd(message.to, message.getTarget());
  absl::Status status = transport.move(
      source, target,
      abi::getDeviceOfQueue(queue) == source.logicalDevice ? source : target);
  if (status.ok())
    return status;
  return locate(status,
                absl::StrCat("a transfer of ", message.size,
                             " bytes from device ", source.logicalDevice,
                             " to device ", target.logicalDevice)
                    .c_str());
}

/// Messages that move together get equal parts of the time.
absl::Status Executor::measure(size_t queue, std::span<const Message> messages,
                               absl::FunctionRef<absl::Status()> body) {
  ABSL_RETURN_IF_ERROR(os::checkCancellation());
  if (!profile && !trace)
    return body();
  auto start = std::chrono::steady_clock::now();
  ABSL_RETURN_IF_ERROR(body());
  if (network)
    ABSL_RETURN_IF_ERROR(drainNetwork());
  std::chrono::nanoseconds total = std::chrono::steady_clock::now() - start;
  for (const Message &message : messages) {
    std::chrono::nanoseconds duration = total / std::ssize(messages);
    record({.queue = queue,
            .source = message.from->logicalDevice,
            .target = message.to->logicalDevice,
            .bytes = message.size,
            .start = std::exchange(start, start + duration),
            .duration = duration});
  }
  return absl::OkStatus();
}

/// The region's queue makes room for the results, hands each member's copy
/// queue its messages, and waits for them all.
absl::Status Executor::queueTransfers(const Command &command) {
  std::vector<Buffer *> held(command.buffers.begin(), command.buffers.end());
  std::map<size_t, std::vector<Message>> shares;
  for (const Message &message : listMessages(command))
    shares[command.kind == Command::Kind::Transfer
               ? current
               : abi::getQueue(
                     (command.pulls ? message.to : message.from)->logicalDevice,
                     true)]
        .push_back(message);
  for (Buffer *buffer : held)
    ++buffer->holders;

  ABSL_RETURN_IF_ERROR(timeline->add(current, [this, held]() -> absl::Status {
    for (Buffer *result : std::span(held).last(held.size() / 2))
      ABSL_RETURN_IF_ERROR(allocateTarget(*result));
    return absl::OkStatus();
  }));
  Timeline::Timepoint isAllocated = timeline->mark(current);
  for (auto &[queue, share] : shares) {
    if (queue != current)
      ABSL_RETURN_IF_ERROR(timeline->addWait(queue, isAllocated));
    ABSL_RETURN_IF_ERROR(timeline->add(
        queue, [this, queue, messages = std::move(share)]() -> absl::Status {
          for (const Message &message : messages)
            ABSL_RETURN_IF_ERROR(measure(queue, {&message, 1},
                                         [&] { return move(queue, message); }));
          return absl::OkStatus();
        }));
  }
  for (const auto &[queue, share] : shares)
    if (queue != current)
      ABSL_RETURN_IF_ERROR(timeline->addWait(current, timeline->mark(queue)));
  return timeline->add(current, [this, held] {
    for (Buffer *buffer : held)
      buffers.letGo(buffer);
    return absl::OkStatus();
  });
}

} // namespace tercet
