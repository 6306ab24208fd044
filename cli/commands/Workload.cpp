#include "cli/commands/Workload.h"

#include "cli/commands/Devices.h"
#include "cli/compile/Compiler.h"
#include "formats/TensorFile.h"
#include "runtime/Worker.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

#include <algorithm>
#include <cstdlib>

namespace tercet::cli {

std::vector<Tensor *> getAddresses(std::vector<Tensor> &tensors) {
  std::vector<Tensor *> addresses;
  addresses.reserve(tensors.size());
  for (Tensor &tensor : tensors)
    addresses.push_back(&tensor);
  return addresses;
}

CompileOptions completeFor(CompileOptions options,
                           std::span<const DeviceId> devices, size_t count) {
  options.devices = static_cast<int>(count);
  if (options.targets.empty())
    for (DeviceId device : devices)
      if (!std::ranges::count(options.targets, device.driver->getTarget()))
        options.targets.emplace_back(device.driver->getTarget());
  return options;
}

absl::StatusOr<std::shared_ptr<const Program>>
obtainProgram(const WorkloadOptions &options, std::span<const DeviceId> devices,
              size_t count) {
  if (std::ranges::count(devices, getDriversAndReference().back(),
                         &DeviceId::driver) != 0)
    return absl::InvalidArgumentError("the reference cannot share a program "
                                      "with other devices; list it alone");
  if (!isModel(options.path))
    return Program::load(options.path, hasRanks(devices)
                                           ? artifact::Loading::MapShare
                                           : options.loading);
  // A mistyped file name should not cost a compilation. Of several ranks, only
  // one has the files.
  if (!hasRanks(devices))
    for (const auto &[name, path] : options.inputs)
      ABSL_RETURN_IF_ERROR(os::openForReading(path).status());
  return compileToProgram(options.path,
                          completeFor(options.compile, devices, count));
}

absl::StatusOr<Inputs> Inputs::readSome(const Signature &signature,
                                        const WorkloadOptions &options) {
  Inputs inputs;
  inputs.files.resize(signature.getInputs().size());
  inputs.tensors.resize(signature.getInputs().size());
  for (const auto &[name, path] : options.inputs) {
    ABSL_ASSIGN_OR_RETURN(size_t position, signature.findInput(name));
    if (inputs.tensors[position].hasValue())
      return absl::InvalidArgumentError(signature.describeInput(position) +
                                        " is given twice");
    ABSL_ASSIGN_OR_RETURN(
        inputs.files[position],
        formats::readTensorFile(path, signature.getInputs()[position].name),
        _.SetPrepend() << signature.describeInput(position) << ": ");
    inputs.tensors[position] = std::move(inputs.files[position].tensor);
  }
  return inputs;
}

absl::StatusOr<Inputs> Inputs::read(const Signature &signature,
                                    const WorkloadOptions &options) {
  ABSL_ASSIGN_OR_RETURN(Inputs inputs, readSome(signature, options));
  if (absl::Status status = signature.check(getAddresses(inputs.tensors));
      !status.ok())
    return absl::Status(
        status.code(),
        absl::StrCat(status.message(),
                     options.inputs.size() < inputs.tensors.size()
                         ? "; give each with --input NAME=FILE"
                         : ""));
  return inputs;
}

absl::StatusOr<std::unique_ptr<Session>>
openSession(const WorkloadOptions &options) {
  ABSL_ASSIGN_OR_RETURN(std::vector<DeviceId> devices,
                        findDevices(options.devices, getDriversAndReference()));
  ABSL_RETURN_IF_ERROR(joinRanks(devices).status());
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<const Program> program,
                        obtainProgram(options, devices, devices.size()));
  ABSL_ASSIGN_OR_RETURN(
      bool hasServed,
      serveRankZero(program, devices, getDriversAndReference()));
  if (hasServed)
    std::exit(0);
  return Session::create(program, devices, options.device);
}

absl::StatusOr<Workload> Workload::prepare(const WorkloadOptions &options) {
  Workload workload;
  ABSL_ASSIGN_OR_RETURN(workload.session, openSession(options));
  const Signature &signature = workload.session->getProgram().signature;
  ABSL_ASSIGN_OR_RETURN(workload.inputs, Inputs::read(signature, options));
  workload.outputs.resize(signature.getOutputs().size());
  return workload;
}

} // namespace tercet::cli
