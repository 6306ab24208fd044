#include "cli/Commands.h"
#include "cli/TraceFile.h"
#include "cli/process/ScratchDirectory.h"
#include "cli/tensor_file/TensorFile.h"
#include "runtime/error/Printable.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace tercet::cli {
namespace fs = std::filesystem;

absl::Status writeOutputs(const Signature &signature,
                          std::span<const Tensor> outputs,
                          const fs::path &directory) {
  if (std::error_code error; fs::create_directories(directory, error), error)
    return absl::ErrnoToStatus(error.value(), "cannot create the directory " +
                                                  quote(directory.string()));
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<ScratchDirectory> scratch,
                        ScratchDirectory::create(directory));
  std::vector<std::string> files;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor &output = outputs[i];
    const std::string &file =
        files.emplace_back(absl::StrCat(i, getFileExtension(output.getType())));
    if (std::error_code error;
        fs::is_directory(fs::symlink_status(directory / file, error)))
      return absl::InvalidArgumentError(
          absl::StrCat("cannot write ", quote((directory / file).string()),
                       ": it is a directory"));
    const std::string &name = signature.getOutputs()[i].name;
    ABSL_RETURN_IF_ERROR(
        writeTensorFile(scratch->getPath() / file, output,
                        name.empty() ? absl::StrCat(i) : name));
  }
  auto lock = deferInterruption();
  for (const std::string &file : files)
    ABSL_RETURN_IF_ERROR(scratch->publish(file, directory / file));
  return absl::OkStatus();
}

absl::Status run(const WorkloadOptions &options,
                 const std::string &outputDirectory) {
  ABSL_ASSIGN_OR_RETURN(Workload workload, Workload::prepare(options));
  Trace trace;
  ABSL_RETURN_IF_ERROR(workload.session->call(
      getAddresses(workload.inputs.tensors), getAddresses(workload.outputs),
      nullptr, options.trace.empty() ? nullptr : &trace));
  if (!options.trace.empty())
    ABSL_RETURN_IF_ERROR(writeTrace(*workload.session, trace, options.trace));
  return writeOutputs(workload.session->getProgram().signature,
                      workload.outputs, outputDirectory);
}

} // namespace tercet::cli
