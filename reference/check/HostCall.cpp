#include "reference/check/HostCall.h"

#include "reference/check/Judgement.h"

#include "absl/status/status_macros.h"

namespace tercet::check {

HostCall::HostCall(Session &session, std::span<Tensor *const> inputs,
                   Profile *profile, Trace *trace)
    : signature(session.getProgram().signature),
      outputs(signature.getOutputs().size()) {
  status = run(session, inputs, profile, trace);
}

absl::Status HostCall::run(Session &session, std::span<Tensor *const> given,
                           Profile *profile, Trace *trace) {
  std::vector<Tensor> inputs(given.size());
  std::vector<Tensor *> sources, destinations;
  for (size_t i = 0; i < inputs.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(inputs[i], session.put(i, *given[i]));
    sources.push_back(&inputs[i]);
  }
  for (Tensor &output : outputs)
    destinations.push_back(&output);
  ABSL_RETURN_IF_ERROR(session.call(sources, destinations, profile, trace));
  for (Tensor &output : outputs) {
    std::vector<char> &bytes = contents.emplace_back(output.getContents().size);
    ABSL_RETURN_IF_ERROR(output.copyToHost(bytes.data()));
    ABSL_ASSIGN_OR_RETURN(output,
                          Tensor::borrow(output.getType(), output.getShape(),
                                         bytes.data(), bytes.size()));
  }
  return absl::OkStatus();
}

std::vector<reference::Array> HostCall::getArrays() const {
  std::vector<reference::Array> arrays;
  if (status.ok())
    for (const Tensor &output : outputs)
      arrays.push_back(reference::Array::borrow(output));
  return arrays;
}

Rating HostCall::rate() const {
  std::vector<reference::Array> arrays = getArrays();
  for (size_t i = 0; i < arrays.size(); ++i)
    if (arrays[i].getCount() == 0 &&
        !isDeclaredEmpty(signature.getOutputs()[i]))
      return Rating::Empty;
  return check::rate(status, arrays);
}

} // namespace tercet::check
