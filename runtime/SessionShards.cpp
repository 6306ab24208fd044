// A caller has one tensor for a sharded input or output. The host program has
// one for each shard.

#include "runtime/Session.h"

#include "absl/status/status_macros.h"

#include <algorithm>

namespace tercet {

absl::StatusOr<Tensor> Session::put(size_t position,
                                    const Tensor &tensor) const {
  const Signature::Parameter &parameter =
      program->signature.getInputs()[position];
  // A call will say that the rank is wrong.
  if (parameter.parts.empty() ||
      parameter.parts.size() != tensor.getShape().size())
    return tensor.copyTo(getInputDevice(position));
  std::vector<std::shared_ptr<Device>> devices;
  devices.reserve(parameter.devices.size());
  for (uint32_t device : parameter.devices)
    devices.push_back(getDevice(device));
  return tensor.copyToShards(parameter.parts, devices);
}

absl::Status Session::callWithShards(std::span<Tensor *const> inputs,
                                     std::span<Tensor *const> outputs,
                                     Profile *profile, Trace *trace) {
  const Signature &signature = program->signature;
  std::vector<Tensor> copies(inputs.size());
  std::vector<Tensor *> sources, destinations;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Tensor *input = inputs[i];
    if (!std::ranges::equal(input->getParts(),
                            signature.getInputs()[i].parts)) {
      ABSL_ASSIGN_OR_RETURN(copies[i], put(i, *input));
      input = &copies[i];
    }
    for (Tensor &shard :
         input->isSharded() ? input->getShards() : std::span(input, 1))
      sources.push_back(&shard);
  }
  std::vector<Tensor> results(program->hostSignature.getOutputs().size());
  destinations.reserve(results.size());
  for (Tensor &result : results)
    destinations.push_back(&result);
  ABSL_RETURN_IF_ERROR(callAllRanks(sources, destinations, profile, trace));

  for (size_t i = 0; i < inputs.size(); ++i)
    if (signature.getInputs()[i].donatedTo)
      inputs[i]->clear();
  auto next = std::make_move_iterator(results.begin());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Signature::Parameter &parameter = signature.getOutputs()[i];
    auto first = std::exchange(
        next, next + static_cast<ptrdiff_t>(parameter.countShards()));
    if (parameter.parts.empty()) {
      *outputs[i] = *first;
      continue;
    }
    ABSL_ASSIGN_OR_RETURN(
        *outputs[i],
        Tensor::join(parameter.parts, std::vector<Tensor>(first, next)));
  }
  return absl::OkStatus();
}

} // namespace tercet
