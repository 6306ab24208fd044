#include "runtime/Session.h"

#include "runtime/Call.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

#include <algorithm>

namespace tercet {

absl::StatusOr<std::unique_ptr<Session>>
Session::create(std::shared_ptr<const Program> program,
                std::span<const DeviceId> devices,
                const DeviceOptions &options) {
  ABSL_ASSIGN_OR_RETURN(Binding binding,
                        Binding::create(*program, devices.front(), options));
  ABSL_ASSIGN_OR_RETURN(
      os::SharedObject hostProgram,
      os::SharedObject::load(program->artifact.contents.hostProgram,
                             "host program"));
  ABSL_ASSIGN_OR_RETURN(
      abi::HostEntry entry,
      hostProgram.getFunction<abi::HostEntry>(abi::kHostEntryName));
  return std::unique_ptr<Session>(new Session(
      std::move(program), std::move(binding), std::move(hostProgram), entry));
}

Session::Session(std::shared_ptr<const Program> program, Binding binding,
                 os::SharedObject hostProgram, abi::HostEntry entry)
    : program(std::move(program)), binding(std::move(binding)),
      hostProgram(std::move(hostProgram)), entry(entry) {}

Session::~Session() = default;

absl::StatusOr<std::unique_ptr<abi::Call>> Session::takeIdleCall() {
  if (std::scoped_lock lock(mutex); !idleCalls.empty()) {
    std::unique_ptr<abi::Call> call = std::move(idleCalls.back());
    idleCalls.pop_back();
    return call;
  }
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Queue> queue,
                        binding.device->createQueue());
  return std::make_unique<abi::Call>(*program, binding, std::move(queue));
}

static absl::Status checkOutputs(std::span<Tensor *const> outputs,
                                 size_t expected) {
  if (outputs.size() != expected)
    return absl::InvalidArgumentError(absl::StrCat(
        "expected tensors for ", expected, " outputs, got ", outputs.size()));
  for (size_t i = 0; i < outputs.size(); ++i)
    if (!outputs[i] ||
        std::ranges::find(outputs, outputs[i]) != outputs.begin() + i)
      return absl::InvalidArgumentError(
          absl::StrCat("output ", i, " needs a tensor of its own"));
  return absl::OkStatus();
}

absl::Status Session::call(std::span<Tensor *const> inputs,
                           std::span<Tensor *const> outputs, Profile *profile) {
  ABSL_RETURN_IF_ERROR(program->signature.check(inputs));
  ABSL_RETURN_IF_ERROR(
      checkOutputs(outputs, program->signature.getOutputs().size()));
  if (profile)
    profile->resize(program->artifact.contents.kernelNames.size());

  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<abi::Call> call, takeIdleCall());
  absl::Status status = call->run(entry, inputs, outputs, profile);
  std::scoped_lock lock(mutex);
  idleCalls.push_back(std::move(call));
  return status;
}

} // namespace tercet
