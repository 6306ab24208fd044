#include "cli/commands/check/OnnxRuntime.h"

#include "cli/commands/Json.h"
#include "cli/process/Child.h"
#include "cli/process/ScratchDirectory.h"
#include "formats/TensorFile.h"
#include "runtime/os/AtomicFile.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

#include <fstream>

namespace tercet::cli {
namespace fs = std::filesystem;

#pragma clang diagnostic ignored "-Wc23-extensions"
static constexpr char kScript[] = {
#embed "cli/commands/check/run_onnxruntime.py"
};

static bool isInNumpy(const ElementType &type) {
  return formats::getFileExtension(type) == ".npy";
}

static absl::Status writeRequest(const fs::path &folder,
                                 const Signature &signature,
                                 std::span<Tensor *const> inputs) {
  Json request = {{"inputs", Json::array()}, {"values", Json::array()}};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!isInNumpy(inputs[i]->getType()))
      return absl::InvalidArgumentError(absl::StrCat(
          "ONNX Runtime cannot be given ", signature.describeInput(i),
          ", as NumPy has no ", inputs[i]->getType().name));
    request["inputs"].push_back(signature.getInputs()[i].name);
    ABSL_RETURN_IF_ERROR(formats::writeTensorFile(
        folder / absl::StrCat("input", i, ".npy"), *inputs[i], ""));
  }
  for (const Signature::Parameter &output : signature.getOutputs())
    if (isInNumpy(*output.type))
      request["values"].push_back(output.name);
  return os::AtomicFile::write(folder / "request.json", formatJson(request));
}

static absl::Status runScript(const fs::path &folder,
                              const std::string &model) {
  fs::path script = folder / "run_onnxruntime.py";
  ABSL_RETURN_IF_ERROR(
      os::AtomicFile::write(script, {kScript, sizeof(kScript)}));
  const char *python = std::getenv("TERCET_PYTHON");
  ABSL_ASSIGN_OR_RETURN(
      siginfo_t end,
      runChild({python ? python : "python3", script, model, folder}, "Python"),
      _ << "install it with the packages onnxruntime and onnx, or name another "
           "in TERCET_PYTHON");
  if (end.si_code != CLD_EXITED || end.si_status != 0)
    return absl::InternalError("the Python process of ONNX Runtime crashed");
  if (std::ifstream error(folder / "error"); error)
    return absl::FailedPreconditionError(
        std::string(std::istreambuf_iterator(error), {}));
  return absl::OkStatus();
}

absl::Status findOnnxRuntime() {
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<ScratchDirectory> scratch,
                        ScratchDirectory::create(fs::temp_directory_path()));
  return runScript(scratch->getPath(), /*model=*/"-");
}

absl::StatusOr<std::vector<formats::HostTensor>>
runOnnxRuntime(const std::string &model, const Signature &signature,
               std::span<Tensor *const> inputs) {
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<ScratchDirectory> scratch,
                        ScratchDirectory::create(fs::temp_directory_path()));
  const fs::path &folder = scratch->getPath();
  ABSL_RETURN_IF_ERROR(writeRequest(folder, signature, inputs));
  ABSL_RETURN_IF_ERROR(runScript(folder, model));
  std::vector<formats::HostTensor> values(signature.getOutputs().size());
  for (size_t i = 0, next = 0; i < values.size(); ++i)
    if (isInNumpy(*signature.getOutputs()[i].type)) {
      ABSL_ASSIGN_OR_RETURN(
          values[i], formats::readTensorFile(
                         folder / absl::StrCat("value", next++, ".npy"), ""));
    }
  return values;
}

} // namespace tercet::cli
