#include "runtime/Call.h"

#include "runtime/error/Failure.h"
#include "runtime/os/Cancellation.h"
#include "runtime/ranks/Exchange.h"

#include "absl/cleanup/cleanup.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

#include <algorithm>

namespace tercet::abi {

using Kind = Buffer::Kind;

static bool isIndex(int64_t index, size_t count) {
  return static_cast<size_t>(index) < count;
}

/// Turns a method into an entry of the table. Nothing may unwind through the
/// host program, which has no tables for it.
template <auto Method, typename Result, typename... Arguments>
Result Call::enter(Call *call, Arguments... arguments) noexcept {
  try {
    auto result = (call->*Method)(arguments...);
    if constexpr (std::is_same_v<Result, bool>) {
      if (result.ok())
        return true;
      call->error = result;
    } else {
      if (result.ok())
        return *result;
      call->error = result.status();
    }
  } catch (const std::bad_alloc &) {
    call->error = kOutOfMemory;
  }
  return {};
}

const HostTable Call::kHostTable = {
    .input = enter<&Call::input>,
    .inputSize =
        [](Call *call, int64_t index, int64_t dimension) {
          return call->inputs[index].tensor->getShape()[dimension];
        },
    .constant = enter<&Call::constant>,
    .allocate = enter<&Call::allocate>,
    .retain = [](Call *, Buffer *buffer) { ++buffer->references; },
    .release = [](Call *call,
                  Buffer *buffer) { call->buffers.release(buffer); },
    .makeWritable = enter<&Call::makeWritable>,
    .launch =
        [](Call *call, auto... arguments) {
          return kHostTable.launchBlaming(call, arguments..., nullptr);
        },
    .read = enter<&Call::read>,
    .output = enter<&Call::output>,
    .beginRegion = enter<&Call::beginRegion>,
    .endRegion = enter<&Call::endRegion>,
    .await = enter<&Call::await>,
    .send = enter<&Call::send>,
    .launchBlaming = enter<&Call::launch>,
    .exchange = enter<&Call::exchange>,
};

Call::Call(const Program &program, Bindings bindings,
           std::unique_ptr<Executor> executor)
    : program(program), bindings(bindings), executor(std::move(executor)),
      buffers(this->executor->buffers),
      inputs(program.hostSignature.getInputs().size()),
      outputs(program.hostSignature.getOutputs().size()) {
  const artifact::Contents &contents = program.artifact.contents;
  work.resize(contents.kernelNames.size());
  if (!std::ranges::all_of(bindings, [](const auto &binding) {
        return binding->remoteRank || binding->device->sharesHostMemory();
      }))
    for (const artifact::Work &term : contents.work)
      if (term.kernel < work.size())
        work[term.kernel].push_back(&term);
}

static bool isUsableInPlace(const Tensor &tensor, const Device &device) {
  if (tensor.getOwner() == &device)
    return true;
  auto address = reinterpret_cast<uintptr_t>(tensor.getContents().address);
  return tensor.isOnHost() && device.sharesHostMemory() && address != 0 &&
         address % tensor.getType().getAlignment() == 0;
}

bool Call::overlapsAnotherInput(size_t index) const {
  auto getRange = [&](size_t i) {
    DeviceMemory memory = inputs[i].tensor->getContents();
    auto begin = reinterpret_cast<uintptr_t>(memory.address);
    return std::pair(begin, begin + memory.size);
  };
  auto [begin, end] = getRange(index);
  for (size_t i = 0; i < inputs.size(); ++i) {
    auto [otherBegin, otherEnd] = getRange(i);
    if (i != index && !isRemote(program.hostSignature.getInputs()[i].device) &&
        (begin == otherBegin || (begin < otherEnd && otherBegin < end)))
      return true;
  }
  return false;
}

absl::StatusOr<Buffer *> Call::input(int64_t index) {
  if (!isIndex(index, inputs.size()))
    return miscompiled("asked for an input that does not exist");
  Input &input = inputs[index];
  if (!input.buffer) {
    const Signature::Parameter &parameter =
        program.hostSignature.getInputs()[index];
    const std::shared_ptr<Device> &device = bindings[parameter.device]->device;
    Tensor &tensor = *input.tensor;
    DeviceMemory memory = tensor.getContents();
    bool isDonated = parameter.donatedTo && !overlapsAnotherInput(index);
    if (isDonated)
      tensor.setMirror({});
    const char *onHost = isDonated ? nullptr : tensor.findOnHost();
    // All ranks must agree on which reads and transfers need a message.
    if (executor->getExchange() && !parameter.goesToAllRanks(memory.size))
      onHost = nullptr;
    if (!isRemote(parameter.device) && !isUsableInPlace(tensor, *device)) {
      if (Step *step = executor->getStep(); step && onHost) {
        ABSL_ASSIGN_OR_RETURN(input.staged,
                              step->upload({onHost, memory.size}));
        memory.address = input.staged.address;
      } else {
        ABSL_ASSIGN_OR_RETURN(input.copy, tensor.copyTo(device));
        memory = input.copy.getContents();
      }
    }
    input.buffer = buffers.add(isDonated ? Kind::Donated : Kind::ReadOnly,
                               parameter.device, memory);
    input.buffer->onHost = onHost;
  }
  ++input.buffer->references;
  return input.buffer;
}

absl::StatusOr<Buffer *> Call::constant(int64_t slot) {
  for (size_t device = 0; device < bindings.size(); ++device)
    if (const std::vector<Tensor> &held = bindings[device]->constants;
        isIndex(slot, held.size()) && held[slot].hasValue())
      return buffers.add(Kind::ReadOnly, device, held[slot].getContents());
  return miscompiled("asked for a weight that does not exist");
}

/// A command has yet to give it memory.
Buffer *Call::addAllocation(size_t device, size_t size, const char *where) {
  Buffer *buffer = buffers.add(Kind::Allocated, device, {nullptr, size});
  buffer->where = where;
  return buffer;
}

double Call::estimateCost(size_t kernel,
                          std::span<const int64_t> scalars) const {
  // About what a GPU computes while it reads one.
  constexpr double kFlopsPerByte = 32;
  double cost = 0;
  for (const artifact::Work *term : work[kernel])
    cost +=
        (term->flops + kFlopsPerByte * term->bytes) * term->countTimes(scalars);
  return cost;
}

absl::StatusOr<Buffer *> Call::allocate(const char *where, int64_t elementBits,
                                        int64_t rank, const int64_t *sizes) {
  Shape shape(sizes, rank);
  absl::StatusOr<size_t> size = countBytes(elementBits, shape);
  if (!size.ok())
    return locate(size.status(), where);
  Buffer *buffer = addAllocation(executor->getDevice(), *size, where);
  ABSL_RETURN_IF_ERROR(executor->submit({.kind = Command::Kind::Allocate,
                                         .buffers = {&buffer, 1},
                                         .words = shape,
                                         .elementBits = elementBits}));
  return buffer;
}

absl::StatusOr<Buffer *> Call::makeWritable(Buffer *buffer) {
  if (buffer->isExclusive())
    return buffer;
  std::array ends = {buffer,
                     addAllocation(buffer->logicalDevice, buffer->memory.size)};
  ABSL_RETURN_IF_ERROR(executor->submit({Command::Kind::Copy, ends}));
  buffers.release(buffer);
  return ends[1];
}

absl::Status Call::launch(int64_t site, int64_t bufferCount,
                          Buffer *const *arguments, int64_t scalarCount,
                          const int64_t *scalars, const char *blamed) {
  const std::vector<artifact::Site> &sites = program.artifact.contents.sites;
  if (!isIndex(site, sites.size()))
    return miscompiled("launched a kernel that does not exist");
  std::span words(scalars, scalarCount);
  return executor->submit({.kind = Command::Kind::Launch,
                           .buffers = std::span(arguments, bufferCount),
                           .words = words,
                           .kernel = sites[site].kernel,
                           .site = static_cast<size_t>(site),
                           .blamed = blamed,
                           .heldBytes = buffers.getUsage().bytes,
                           .cost = estimateCost(sites[site].kernel, words)});
}

absl::Status Call::beginRegion(int64_t queue, int64_t count,
                               const int64_t *timepoints) {
  return executor->beginRegion(queue, std::span(timepoints, count));
}

absl::Status Call::endRegion(int64_t *timepoint) {
  ABSL_ASSIGN_OR_RETURN(int64_t end, executor->endRegion(timepoint != nullptr));
  if (timepoint)
    *timepoint = end;
  return absl::OkStatus();
}

absl::Status Call::await(int64_t count, const int64_t *timepoints) {
  return executor->await(std::span(timepoints, count));
}

absl::StatusOr<Buffer *> Call::send(Buffer *buffer, int64_t device) {
  if (bindings.size() == 1 || !isIndex(device, bindings.size()))
    return miscompiled("sent a tensor to a device that does not exist");
  std::array ends = {buffer, addAllocation(device, buffer->memory.size)};
  ABSL_RETURN_IF_ERROR(executor->submit({Command::Kind::Transfer, ends}));
  return ends[1];
}

absl::Status Call::exchange(int64_t scatters, int64_t pulls, int64_t count,
                            Buffer **members) {
  if (count < 2 || count > std::ssize(bindings))
    return miscompiled("has a collective of devices that do not exist");
  std::vector<Buffer *> ends(members, members + count);
  size_t size = ends.front()->memory.size;
  if ((scatters && size % count != 0) || size > SIZE_MAX / kMaxDevices ||
      std::ranges::any_of(
          ends, [&](Buffer *each) { return each->memory.size != size; }))
    return miscompiled("has a collective of unequal parts");
  for (int64_t i = 0; i < count; ++i)
    members[i] = ends.emplace_back(addAllocation(
        members[i]->logicalDevice, scatters ? size : size * count));
  return executor->submit({.kind = Command::Kind::Collective,
                           .buffers = ends,
                           .scatters = scatters != 0,
                           .pulls = pulls != 0});
}

absl::Status Call::read(Buffer *buffer, int64_t offset, int64_t bytes,
                        void *to) {
  auto size = static_cast<int64_t>(buffer->memory.size);
  if (offset < 0 || bytes < 0 || offset > size || bytes > size - offset)
    return absl::InvalidArgumentError(
        absl::StrCat("a read of ", bytes, " bytes at offset ", offset,
                     " is outside its tensor of ", size, " bytes"));
  return executor->read(*buffer, offset,
                        std::span(static_cast<char *>(to), bytes));
}

absl::Status Call::output(int64_t index, Buffer *buffer, const int64_t *sizes) {
  if (!isIndex(index, outputs.size()))
    return miscompiled("gave an output that does not exist");
  const Signature::Parameter &parameter =
      program.hostSignature.getOutputs()[index];
  Output &output = outputs[index];
  output.shape.assign(sizes, sizes + parameter.shape.size());
  ABSL_ASSIGN_OR_RETURN(output.size,
                        countBytes(parameter.type->bits, output.shape));
  if (output.size > buffer->memory.size)
    return miscompiled("gave an output that is larger than its buffer");
  if (buffer->logicalDevice != parameter.device)
    return miscompiled("gave an output on the wrong device");
  output.buffer = buffer;
  return absl::OkStatus();
}

/// The tensor whose memory an output has taken over by donation, if any.
Tensor *Call::findDonor(size_t output) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    Input &input = inputs[i];
    if (input.buffer == outputs[output].buffer &&
        input.buffer->kind == Kind::Donated &&
        program.hostSignature.getInputs()[i].donatedTo == output)
      return input.copy.hasValue() ? &input.copy : input.tensor;
  }
  return nullptr;
}

/// Copies each output whose memory it cannot have to itself.
absl::Status Call::separateOutputs() {
  for (auto output = outputs.begin(); output != outputs.end(); ++output) {
    if (!output->buffer)
      return miscompiled("left an output unset");
    if (isRemote(output->buffer->logicalDevice))
      continue;
    bool isAllocated = output->buffer->kind == Kind::Allocated;
    if (isAllocated)
      executor->expectResultFrom(output->buffer->where);
    bool isOwn = isAllocated ? output->buffer->owner &&
                                   std::ranges::find(outputs, output->buffer,
                                                     &Output::buffer) == output
                             : findDonor(output - outputs.begin()) != nullptr;
    if (!isOwn) {
      static constexpr char kSeparated[] = "an output";
      executor->expectResultFrom(kSeparated);
      std::array ends = {output->buffer,
                         addAllocation(output->buffer->logicalDevice,
                                       output->size, kSeparated)};
      output->buffer = ends[1];
      ABSL_RETURN_IF_ERROR(executor->runNow({Command::Kind::Copy, ends}));
    }
  }
  return absl::OkStatus();
}

/// After the host program has returned its outputs.
absl::Status Call::conclude() {
  Step *step = executor->getStep();
  if (!step) {
    ABSL_RETURN_IF_ERROR(executor->finish());
    return separateOutputs();
  }
  if (absl::Status status = separateOutputs(); !status.ok()) {
    ABSL_RETURN_IF_ERROR(step->finish());
    return status;
  }
  if (!step->needsWait())
    return step->leaveRunning();
  absl::InlinedVector<Step::Download, Step::kMostDownloads> downloads;
  for (size_t i = 0; i < outputs.size(); ++i) {
    Output &output = outputs[i];
    // What was donated is state, which is likely to stay on the device.
    if (output.size == 0 || output.size > Step::kMostDownloadBytes ||
        findDonor(i) || downloads.size() == Step::kMostDownloads)
      continue;
    // All of its block, so that a recording serves other sizes too.
    output.mirror.resize(Arena::roundUp(output.size));
    downloads.push_back({{output.buffer->memory.address, output.mirror.size()},
                         output.mirror.data()});
  }
  return step->finishWith(downloads);
}

/// Cannot fail, so a call changes who owns what entirely or not at all.
void Call::deliver(std::span<Tensor *const> destinations) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    Output &output = outputs[i];
    const ElementType &type = *program.hostSignature.getOutputs()[i].type;
    if (isRemote(output.buffer->logicalDevice)) {
      // Only its shape is known here.
      output.tensor = Tensor(type, output.shape, output.size,
                             {nullptr, output.size}, nullptr);
    } else if (Tensor *donor = findDonor(i)) {
      output.tensor = std::move(*donor);
      output.tensor.reinterpret(type, output.shape, output.size);
    } else {
      output.tensor =
          Tensor(type, output.shape, output.size, output.buffer->memory,
                 bindings[output.buffer->logicalDevice]->device);
      output.tensor.setMirror(std::move(output.mirror));
      output.buffer->owner = nullptr;
      output.buffer->step = nullptr;
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i)
    if (program.hostSignature.getInputs()[i].donatedTo)
      inputs[i].tensor->clear();
  // Last, because a destination may be one of the inputs.
  for (size_t i = 0; i < outputs.size(); ++i)
    *destinations[i] = std::move(outputs[i].tensor);
}

absl::Status Call::run(HostEntry entry, std::span<const char> code,
                       std::span<Tensor *const> sources,
                       std::span<Tensor *const> destinations,
                       const Setting &setting) {
  absl::Cleanup reset = [this] {
    buffers.clear();
    for (Input &input : inputs) {
      input.buffer = nullptr;
      input.copy.clear();
      if (input.staged.address)
        executor->getStep()->free(std::exchange(input.staged, {}));
    }
    for (Output &output : outputs) {
      output.buffer = nullptr;
      output.mirror.clear();
    }
  };
  ABSL_RETURN_IF_ERROR(executor->start(setting));
  error = absl::OkStatus();
  for (size_t i = 0; i < inputs.size(); ++i)
    inputs[i].tensor = sources[i];
  // Earlier results make room for the new ones while they are still in cache.
  for (Tensor *destination : destinations)
    if (std::ranges::find(sources, destination) == sources.end())
      destination->clear();

  Failure failure{};
  bool hasReturned = false;
  if (!os::runStoppably(
          code, [&] { hasReturned = entry(&kHostTable, this, &failure); }))
    error = os::checkCancellation();
  if (!hasReturned) {
    // Memory is about to be freed. What fails in a queue came before whatever
    // the host has met since.
    ABSL_RETURN_IF_ERROR(executor->finish());
    return error.ok() ? toStatus(failure) : error;
  }
  ABSL_RETURN_IF_ERROR(conclude());
  if (setting.exchange)
    ABSL_RETURN_IF_ERROR(setting.exchange->agree(absl::OkStatus()));
  if (Profile *profile = setting.profile) {
    profile->allocations += buffers.getUsage().count;
    profile->peakBytes =
        std::max(profile->peakBytes, buffers.getUsage().peakBytes);
  }
  deliver(destinations);
  return absl::OkStatus();
}

} // namespace tercet::abi
