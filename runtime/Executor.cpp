#include "runtime/Executor.h"

#include "runtime/error/Failure.h"
#include "runtime/os/Cancellation.h"
#include "runtime/ranks/Exchange.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

#include <algorithm>

namespace tercet {

using abi::Buffer;
using Kind = Command::Kind;

absl::StatusOr<std::unique_ptr<Executor>>
Executor::create(Bindings bindings, Transport &transport) {
  std::unique_ptr<Executor> executor(new Executor(bindings, transport));
  for (const auto &binding : bindings)
    if (Lane &lane = executor->lanes.emplace_back(); !binding->remoteRank) {
      ABSL_ASSIGN_OR_RETURN(lane.queue, binding->device->createQueue());
    }
  return executor;
}

absl::Status Executor::start(const Setting &setting) {
  profile = setting.profile;
  trace = setting.trace;
  exchange = setting.exchange;
  network = setting.network;
  usesNetwork = setting.usesNetwork;
  current = 0;
  position = 0;
  if (bindings.size() > 1 && !isInOrder() && !timeline)
    timeline =
        std::make_unique<Timeline>(abi::getQueue(bindings.size(), false));
  if (calls == 1 && !timeline && !isInOrder()) {
    const Binding &binding = *bindings.front();
    ABSL_ASSIGN_OR_RETURN(step, binding.device->createStep(*binding.kernels));
  }
  ++calls;
  usesStep = step && !profile && !trace;
  return absl::OkStatus();
}

absl::Status Executor::beginRegion(size_t queue,
                                   std::span<const int64_t> timepoints) {
  if (bindings.size() == 1 || abi::getDeviceOfQueue(queue) >= bindings.size())
    return miscompiled("used a queue that does not exist");
  current = queue;
  if (isInOrder())
    return absl::OkStatus();
  for (int64_t timepoint : timepoints)
    ABSL_RETURN_IF_ERROR(timeline->addWait(queue, timepoint));
  return absl::OkStatus();
}

absl::Status Executor::submit(const Command &command) {
  if (isInOrder())
    return runOwnPart(command);
  if (!timeline)
    return runAndMeasure(current, command);
  if (command.crossesDevices() != abi::isCopyQueue(current))
    return miscompiled("gave a command to the wrong kind of queue");
  if (command.crossesDevices())
    return queueTransfers(command);
  for (Buffer *buffer : command.buffers) {
    if (buffer->logicalDevice != getDevice())
      return miscompiled(absl::StrCat("used a buffer of device ",
                                      buffer->logicalDevice, " on device ",
                                      getDevice()));
    ++buffer->holders;
  }
  return timeline->add(
      current,
      [this, queue = current, queued = command,
       held = std::vector(command.buffers.begin(), command.buffers.end()),
       words =
           std::vector(command.words.begin(), command.words.end())]() mutable {
        queued.buffers = held;
        queued.words = words;
        absl::Status status = runAndMeasure(queue, queued);
        for (Buffer *buffer : held)
          buffers.letGo(buffer);
        return status;
      });
}

absl::StatusOr<int64_t> Executor::endRegion(bool isAwaited) {
  if (isInOrder())
    return 0;
  if (!timeline)
    return miscompiled("used a queue that does not exist");
  if (isAwaited && !abi::isCopyQueue(current))
    ABSL_RETURN_IF_ERROR(
        timeline->add(current, [&queue = *lanes[getDevice()].queue] {
          return queue.finish();
        }));
  return timeline->mark(current);
}

absl::Status Executor::await(std::span<const int64_t> timepoints) {
  if (isInOrder())
    return absl::OkStatus();
  if (!timeline)
    return miscompiled("used a queue that does not exist");
  for (int64_t timepoint : timepoints)
    ABSL_RETURN_IF_ERROR(timeline->await(timepoint));
  return absl::OkStatus();
}

absl::Status Executor::read(const Buffer &buffer, size_t offset,
                            std::span<char> to) {
  if (buffer.onHost) {
    std::copy_n(buffer.onHost + offset, to.size(), to.begin());
    return absl::OkStatus();
  }
  DeviceMemory from{static_cast<char *>(buffer.memory.address) + offset,
                    to.size()};
  if (isInOrder())
    return readInOrder(buffer, from, to);
  if (usesStep && !to.empty() && to.size() <= Step::kMostDownloadBytes)
    return step->finishWith({{{from, to.data()}}});
  if (!timeline)
    ABSL_RETURN_IF_ERROR(getQueue(0).finish());
  return bindings[buffer.logicalDevice]->copier->download(from, to.data());
}

absl::Status Executor::finish() {
  absl::Status status = timeline  ? timeline->drain()
                        : network ? drainNetwork()
                                  : absl::OkStatus();
  for (size_t device = 0; device < lanes.size(); ++device)
    if (lanes[device].queue)
      status.Update(getQueue(device).finish());
  if (exchange)
    status.Update(exchange->awaitAll());
  return status;
}

absl::Status Executor::runNow(const Command &command) {
  size_t device = command.buffers.front()->logicalDevice;
  absl::Status status = runAndMeasure(abi::getQueue(device, false), command);
  if (!usesStep)
    status.Update(lanes[device].queue->finish());
  return status;
}

absl::Status Executor::showLaunch(size_t queue, const Command &command,
                                  bool hasRun) {
  if (!profile || !profile->watch || command.kind != Kind::Launch)
    return absl::OkStatus();
  std::vector<DeviceMemory> memory;
  memory.reserve(command.buffers.size());
  for (const Buffer *buffer : command.buffers)
    memory.push_back(buffer->memory);
  std::scoped_lock lock(measuring);
  return profile->watch({command.site, hasRun,
                         *bindings[abi::getDeviceOfQueue(queue)]->device,
                         memory, command.words});
}

absl::Status Executor::runAndMeasure(size_t queue, const Command &command) {
  ABSL_RETURN_IF_ERROR(os::checkCancellation());
  if ((!profile && !trace) || command.kind == Kind::Allocate)
    return run(queue, command);

  ABSL_RETURN_IF_ERROR(showLaunch(queue, command, /*hasRun=*/false));
  Event event{.queue = queue, .start = std::chrono::steady_clock::now()};
  ABSL_RETURN_IF_ERROR(run(queue, command));
  ABSL_RETURN_IF_ERROR(
      network ? drainNetwork()
              : lanes[abi::getDeviceOfQueue(queue)].queue->finish());
  event.duration = std::chrono::steady_clock::now() - event.start;
  ABSL_RETURN_IF_ERROR(showLaunch(queue, command, /*hasRun=*/true));
  if (command.kind == Kind::Launch) {
    event.site = command.site;
    event.heldBytes = command.heldBytes;
    if (trace)
      event.scalars.assign(command.words.begin(), command.words.end());
  } else {
    event.source = command.buffers[0]->logicalDevice;
    event.target = command.buffers[1]->logicalDevice;
    event.bytes = command.buffers[1]->memory.size;
  }
  record(event);
  return absl::OkStatus();
}

void Executor::record(const Event &event) {
  std::scoped_lock lock(measuring);
  if (trace)
    trace->push_back(event);
  if (profile)
    profile->add(event);
}

/// The memory goes back to the buffer's own device.
absl::Status Executor::giveMemory(Buffer &buffer, Device &allocator) {
  bool isOfDevice = !usesStep || resultSites.contains(buffer.where);
  size_t size = buffer.memory.size;
  ABSL_ASSIGN_OR_RETURN(DeviceMemory memory,
                        usesStep ? step->allocate(size, isOfDevice)
                                 : allocator.allocate(size));
  buffer.memory.address = memory.address;
  buffer.step = getStep();
  if (isOfDevice)
    buffer.owner = bindings[buffer.logicalDevice]->device.get();
  return absl::OkStatus();
}

absl::Status Executor::run(size_t queue, const Command &command) {
  size_t logicalDevice = abi::getDeviceOfQueue(queue);
  if (command.kind == Kind::Allocate)
    return allocate(command);

  const Binding &binding = *bindings[logicalDevice];
  Lane &lane = lanes[logicalDevice];
  if (command.kind == Kind::Copy) {
    Buffer &to = *command.buffers[1];
    ABSL_RETURN_IF_ERROR(giveMemory(to, *binding.device));
    return getQueue(logicalDevice)
        .copy({command.buffers[0]->memory.address, to.memory.size},
              to.memory.address);
  }
  lane.addresses.clear();
  for (const Buffer *buffer : command.buffers)
    lane.addresses.push_back(buffer->memory.address);
  return getQueue(logicalDevice)
      .launch(*binding.kernels, {command.kernel, lane.addresses, command.words,
                                 command.blamed, command.cost, position});
}

absl::Status Executor::allocate(const Command &command) {
  Buffer &buffer = *command.buffers.front();
  Device &device = *bindings[buffer.logicalDevice]->device;
  if (absl::Status status = giveMemory(buffer, device); !status.ok())
    return locate(
        {status.code(),
         absl::StrCat("a tensor of shape ", formatShape(command.words),
                      " is too large: ", status.message())},
        buffer.where);
  if (command.elementBits >= 8 || buffer.memory.size == 0)
    return absl::OkStatus();
  return getQueue(buffer.logicalDevice)
      .zero(
          {static_cast<char *>(buffer.memory.address) + buffer.memory.size - 1,
           1});
}

} // namespace tercet
