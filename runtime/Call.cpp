#include "runtime/Call.h"

#include "runtime/error/Failure.h"

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

#include <algorithm>

namespace tercet::abi {

using Kind = Buffer::Kind;

/// Made ahead, since making a status takes memory.
static const absl::Status kOutOfMemory =
    absl::ResourceExhaustedError("out of memory");

static absl::Status miscompiled(std::string_view what) {
  return absl::InternalError(absl::StrCat("the artifact's host program ", what,
                                          "; this is a fault in Tercet"));
}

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
    .launch = enter<&Call::launch>,
    .read = enter<&Call::read>,
    .output = enter<&Call::output>,
};

Call::Call(const Program &program, const Binding &binding,
           std::unique_ptr<Queue> queue)
    : program(program), binding(binding), queue(std::move(queue)),
      buffers(*binding.device), inputs(program.signature.getInputs().size()),
      outputs(program.signature.getOutputs().size()) {}

bool Call::isUsableInPlace(const Tensor &tensor) const {
  if (tensor.getOwner() == binding.device.get())
    return true;
  auto address = reinterpret_cast<uintptr_t>(tensor.getContents().address);
  return tensor.isOnHost() && binding.device->sharesHostMemory() &&
         address != 0 && address % tensor.getType().getAlignment() == 0;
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
    if (i != index &&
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
    const Tensor *tensor = input.tensor;
    if (!isUsableInPlace(*tensor)) {
      ABSL_ASSIGN_OR_RETURN(input.copy, tensor->copyTo(binding.device));
      tensor = &input.copy;
    }
    bool isDonated = program.signature.getInputs()[index].donatedTo &&
                     !overlapsAnotherInput(index);
    input.buffer = buffers.add(isDonated ? Kind::Donated : Kind::ReadOnly,
                               tensor->getContents());
  }
  ++input.buffer->references;
  return input.buffer;
}

absl::StatusOr<Buffer *> Call::constant(int64_t slot) {
  if (!isIndex(slot, binding.constants.size()))
    return miscompiled("asked for a weight that does not exist");
  return buffers.add(Kind::ReadOnly, binding.constants[slot].getContents());
}

absl::StatusOr<Buffer *> Call::allocate(const char *where, int64_t elementBits,
                                        int64_t rank, const int64_t *sizes) {
  Shape shape(sizes, rank);
  absl::StatusOr<size_t> size = countBytes(elementBits, shape);
  if (!size.ok())
    return locate(size.status(), where);
  absl::StatusOr<Buffer *> buffer = buffers.allocate(*size);
  if (!buffer.ok())
    return locate({buffer.status().code(),
                   absl::StrCat("a tensor of shape ", formatShape(shape),
                                " is too large: ", buffer.status().message())},
                  where);
  if (elementBits < 8 && *size != 0)
    ABSL_RETURN_IF_ERROR(queue->zero(
        {static_cast<char *>((*buffer)->memory.address) + *size - 1, 1}));
  return buffer;
}

absl::StatusOr<Buffer *> Call::copy(DeviceMemory from) {
  ABSL_ASSIGN_OR_RETURN(Buffer * to, buffers.allocate(from.size));
  ABSL_RETURN_IF_ERROR(queue->copy(from, to->memory.address));
  return to;
}

absl::StatusOr<Buffer *> Call::makeWritable(Buffer *buffer) {
  if (buffer->isExclusive())
    return buffer;
  ABSL_ASSIGN_OR_RETURN(Buffer * writable, copy(buffer->memory));
  buffers.release(buffer);
  return writable;
}

absl::Status Call::launch(int64_t kernel, int64_t bufferCount,
                          Buffer *const *arguments, int64_t scalarCount,
                          const int64_t *scalars) {
  if (!isIndex(kernel, program.artifact.contents.kernelNames.size()))
    return miscompiled("launched a kernel that does not exist");
  addresses.clear();
  for (const Buffer *buffer : std::span(arguments, bufferCount))
    addresses.push_back(buffer->memory.address);
  auto enqueue = [&] {
    return queue->launch(*binding.kernels, kernel, addresses,
                         std::span(scalars, scalarCount));
  };
  if (!profile)
    return enqueue();

  auto start = std::chrono::steady_clock::now();
  ABSL_RETURN_IF_ERROR(enqueue());
  ABSL_RETURN_IF_ERROR(queue->finish());
  (*profile)[kernel].total += std::chrono::steady_clock::now() - start;
  ++(*profile)[kernel].launches;
  return absl::OkStatus();
}

absl::Status Call::read(Buffer *buffer, int64_t offset, int64_t bytes,
                        void *to) {
  auto size = static_cast<int64_t>(buffer->memory.size);
  if (offset < 0 || bytes < 0 || offset > size || bytes > size - offset)
    return absl::InvalidArgumentError(
        absl::StrCat("a read of ", bytes, " bytes at offset ", offset,
                     " is outside its tensor of ", size, " bytes"));
  ABSL_RETURN_IF_ERROR(queue->finish());
  return binding.device->download(
      {static_cast<char *>(buffer->memory.address) + offset,
       static_cast<size_t>(bytes)},
      to);
}

absl::Status Call::output(int64_t index, Buffer *buffer, const int64_t *sizes) {
  if (!isIndex(index, outputs.size()))
    return miscompiled("gave an output that does not exist");
  const Signature::Parameter &parameter = program.signature.getOutputs()[index];
  Output &output = outputs[index];
  output.shape.assign(sizes, sizes + parameter.shape.size());
  ABSL_ASSIGN_OR_RETURN(output.size,
                        countBytes(parameter.type->bits, output.shape));
  if (output.size > buffer->memory.size)
    return miscompiled("gave an output that is larger than its buffer");
  output.buffer = buffer;
  return absl::OkStatus();
}

/// The tensor whose memory an output has taken over by donation, if any.
Tensor *Call::findDonor(size_t output) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    Input &input = inputs[i];
    if (input.buffer == outputs[output].buffer &&
        input.buffer->kind == Kind::Donated &&
        program.signature.getInputs()[i].donatedTo == output)
      return input.copy.hasValue() ? &input.copy : input.tensor;
  }
  return nullptr;
}

/// Copies each output whose memory it cannot have to itself.
absl::Status Call::separateOutputs() {
  for (auto output = outputs.begin(); output != outputs.end(); ++output) {
    if (!output->buffer)
      return miscompiled("left an output unset");
    bool isOwn = output->buffer->kind == Kind::Allocated
                     ? std::ranges::find(outputs, output->buffer,
                                         &Output::buffer) == output
                     : findDonor(output - outputs.begin()) != nullptr;
    if (!isOwn) {
      ABSL_ASSIGN_OR_RETURN(
          output->buffer, copy({output->buffer->memory.address, output->size}));
    }
  }
  return absl::OkStatus();
}

/// Cannot fail, so a call changes who owns what entirely or not at all.
void Call::deliver(std::span<Tensor *const> destinations) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    Output &output = outputs[i];
    const ElementType &type = *program.signature.getOutputs()[i].type;
    if (Tensor *donor = findDonor(i)) {
      output.tensor = std::move(*donor);
      output.tensor.reinterpret(type, output.shape, output.size);
    } else {
      output.tensor = Tensor(type, output.shape, output.size,
                             output.buffer->memory, binding.device);
      output.buffer->kind = Kind::ReadOnly;
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i)
    if (program.signature.getInputs()[i].donatedTo)
      inputs[i].tensor->clear();
  // Last, because a destination may be one of the inputs.
  for (size_t i = 0; i < outputs.size(); ++i)
    *destinations[i] = std::move(outputs[i].tensor);
}

absl::Status Call::run(HostEntry entry, std::span<Tensor *const> sources,
                       std::span<Tensor *const> destinations, Profile *times) {
  absl::Cleanup reset = [this] {
    buffers.clear();
    for (Input &input : inputs) {
      input.buffer = nullptr;
      input.copy.clear();
    }
    for (Output &output : outputs)
      output.buffer = nullptr;
  };
  profile = times;
  error = absl::OkStatus();
  for (size_t i = 0; i < inputs.size(); ++i)
    inputs[i].tensor = sources[i];
  // Earlier results make room for the new ones while they are still in cache.
  for (Tensor *destination : destinations)
    if (std::ranges::find(sources, destination) == sources.end())
      destination->clear();

  Failure failure{};
  if (entry(&kHostTable, this, &failure))
    error = separateOutputs();
  else if (error.ok())
    error = toStatus(failure);
  // Also after a failure: memory is about to be freed. What fails in the queue
  // came before whatever the host has met since.
  if (absl::Status queued = queue->finish(); !queued.ok())
    error = queued;
  if (error.ok())
    deliver(destinations);
  return error;
}

} // namespace tercet::abi
