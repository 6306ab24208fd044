#include "cli/Workload.h"

#include "backends/drivers/Drivers.h"
#include "cli/Compiler.h"
#include "cli/tensor_file/TensorFile.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

#include <algorithm>

namespace tercet::cli {

std::vector<Tensor *> getAddresses(std::vector<Tensor> &tensors) {
  std::vector<Tensor *> addresses;
  addresses.reserve(tensors.size());
  for (Tensor &tensor : tensors)
    addresses.push_back(&tensor);
  return addresses;
}

static absl::StatusOr<std::shared_ptr<const Program>>
obtainProgram(const WorkloadOptions &options,
              std::span<const DeviceId> devices) {
  if (!isModel(options.path))
    return Program::load(options.path);
  // A mistyped file name should not cost a compilation.
  for (const auto &[name, path] : options.inputs)
    ABSL_RETURN_IF_ERROR(os::openForReading(path).status());
  CompileOptions compile = options.compile;
  if (compile.targets.empty())
    for (DeviceId device : devices)
      if (!std::ranges::count(compile.targets, device.driver->getTarget()))
        compile.targets.emplace_back(device.driver->getTarget());
  return compileToProgram(options.path, compile);
}

absl::StatusOr<Workload> Workload::prepare(const WorkloadOptions &options) {
  ABSL_ASSIGN_OR_RETURN(std::vector<DeviceId> devices,
                        findDevices(options.devices, getDrivers()));
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<const Program> program,
                        obtainProgram(options, devices));
  const Signature &signature = program->signature;

  Workload workload;
  ABSL_ASSIGN_OR_RETURN(workload.session,
                        Session::create(program, devices, options.device));
  workload.files.resize(signature.getInputs().size());
  workload.inputs.resize(signature.getInputs().size());
  workload.outputs.resize(signature.getOutputs().size());
  for (const auto &[name, path] : options.inputs) {
    ABSL_ASSIGN_OR_RETURN(size_t position, signature.findInput(name));
    if (workload.inputs[position].hasValue())
      return absl::InvalidArgumentError(signature.describeInput(position) +
                                        " is given twice");
    ABSL_ASSIGN_OR_RETURN(
        workload.files[position],
        readTensorFile(path, signature.getInputs()[position].name),
        _.SetPrepend() << signature.describeInput(position) << ": ");
    workload.inputs[position] = std::move(workload.files[position].tensor);
  }
  if (absl::Status status = signature.check(getAddresses(workload.inputs));
      !status.ok())
    return absl::Status(
        status.code(),
        absl::StrCat(status.message(),
                     options.inputs.size() < workload.inputs.size()
                         ? "; give each with --input NAME=FILE"
                         : ""));
  return workload;
}

} // namespace tercet::cli
