#include "cli/commands/Commands.h"
#include "cli/commands/TraceFile.h"
#include "cli/process/ScratchDirectory.h"
#include "formats/TensorFile.h"
#include "runtime/error/Printable.h"
#include "runtime/os/AtomicFile.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace tercet::cli {
namespace fs = std::filesystem;

/// The file of each output. Fails if one of them must not be replaced.
static absl::StatusOr<std::vector<fs::path>>
resolveOutputs(const Signature &signature, const fs::path &directory) {
  std::vector<fs::path> files;
  for (const Signature::Parameter &output : signature.getOutputs()) {
    std::string name =
        absl::StrCat(files.size(), formats::getFileExtension(*output.type));
    ABSL_ASSIGN_OR_RETURN(files.emplace_back(),
                          os::AtomicFile::resolve(
                              directory / name, os::AtomicFile::Link::Replace));
  }
  return files;
}

absl::Status writeOutputs(const Signature &signature,
                          std::span<const Tensor> outputs,
                          const fs::path &directory) {
  if (std::error_code error; fs::create_directories(directory, error), error)
    return absl::ErrnoToStatus(error.value(), "cannot create the directory " +
                                                  quote(directory.string()));
  ABSL_ASSIGN_OR_RETURN(std::vector<fs::path> files,
                        resolveOutputs(signature, directory));
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<ScratchDirectory> scratch,
                        ScratchDirectory::create(directory));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string &name = signature.getOutputs()[i].name;
    ABSL_RETURN_IF_ERROR(formats::writeTensorFile(
        scratch->getPath() / files[i].filename(), outputs[i],
        name.empty() ? absl::StrCat(i) : name));
  }
  auto lock = deferInterruption();
  for (const fs::path &file : files)
    ABSL_RETURN_IF_ERROR(
        os::AtomicFile::publish(scratch->getPath() / file.filename(), file));
  return absl::OkStatus();
}

absl::Status run(const WorkloadOptions &options,
                 const std::string &outputDirectory) {
  ABSL_ASSIGN_OR_RETURN(Workload workload, Workload::prepare(options));
  const Signature &signature = workload.session->getProgram().signature;
  // Before the call, so that a refusal is quick and leaves no trace written.
  ABSL_RETURN_IF_ERROR(resolveOutputs(signature, outputDirectory).status());
  Trace trace;
  ABSL_RETURN_IF_ERROR(workload.session->call(
      getAddresses(workload.inputs.tensors), getAddresses(workload.outputs),
      nullptr, options.trace.empty() ? nullptr : &trace));
  if (!options.trace.empty())
    ABSL_RETURN_IF_ERROR(writeTrace(*workload.session, trace, options.trace));
  return writeOutputs(signature, workload.outputs, outputDirectory);
}

} // namespace tercet::cli
