#include "cli/compile/Compiler.h"

#include "cli/compile/CompileRequest.h"
#include "cli/process/Child.h"
#include "cli/process/ScratchDirectory.h"
#include "runtime/os/AtomicFile.h"

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

#include <csignal>
#include <cstring>
#include <fstream>

namespace tercet::cli {
namespace fs = std::filesystem;

std::string findHelperProgram() {
  fs::path self = fs::canonical("/proc/self/exe");
  // While it runs the reference, the helper starts itself to compile.
  return self.filename() == "tercet-compile"
             ? self
             : self.parent_path().parent_path() /
                   "libexec/tercet/tercet-compile";
}

static absl::Status interpret(const siginfo_t &end) {
  if (end.si_code == CLD_EXITED && end.si_status == 0)
    return absl::OkStatus();
  if (end.si_code == CLD_EXITED && end.si_status == 1)
    return absl::AbortedError("");
  if (end.si_code == CLD_EXITED)
    return absl::InternalError(
        absl::StrCat("the compiler ended with exit status ", end.si_status));
  return absl::InternalError(absl::StrCat(
      "the compiler was ended by a signal (", strsignal(end.si_status), "); ",
      end.si_status == SIGKILL
          ? "it may have run out of memory"
          : "this is a fault in Tercet, please report it with the model"));
}

static absl::Status runCompiler(const CompileRequest &request) {
  ABSL_ASSIGN_OR_RETURN(
      siginfo_t end,
      runChild({findHelperProgram(), std::string(kCompileRequestFlag),
                request.encode()},
               "the compiler"));
  return interpret(end);
}

/// Gives the artifact's path in `scratch`, and notes the files that were read.
static absl::StatusOr<std::string> compileIn(const ScratchDirectory &scratch,
                                             const std::string &modelPath,
                                             const CompileOptions &options) {
  CompileRequest request{modelPath, scratch.getPath() / "model.tct", options,
                         os::getLedger(), scratch.getPath() / "read"};
  ABSL_RETURN_IF_ERROR(runCompiler(request));
  std::ifstream list(request.listPath);
  for (std::string path; std::getline(list, path, '\0');)
    ABSL_RETURN_IF_ERROR(os::noteRead(path, "the model's external data"));
  return request.outputPath;
}

bool isModel(std::string_view path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored) ||
         absl::EndsWithIgnoreCase(path, ".gguf") ||
         absl::EndsWithIgnoreCase(path, ".onnx") ||
         absl::EndsWithIgnoreCase(path, ".mlir") ||
         absl::EndsWithIgnoreCase(path, ".mlirbc");
}

absl::Status compileToFile(const std::string &modelPath,
                           const std::string &outputPath,
                           const CompileOptions &options) {
  ABSL_ASSIGN_OR_RETURN(fs::path destination,
                        os::AtomicFile::resolve(outputPath));
  // A compiler that is killed cannot remove its partial file itself.
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<ScratchDirectory> scratch,
                        ScratchDirectory::create(destination.parent_path()));
  ABSL_ASSIGN_OR_RETURN(std::string artifact,
                        compileIn(*scratch, modelPath, options));
  return os::AtomicFile::publish(artifact, destination);
}

absl::StatusOr<std::shared_ptr<const Program>>
compileToProgram(const std::string &modelPath, const CompileOptions &options) {
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<ScratchDirectory> scratch,
                        ScratchDirectory::create(fs::temp_directory_path()));
  ABSL_ASSIGN_OR_RETURN(std::string artifact,
                        compileIn(*scratch, modelPath, options));
  // The file is about to lose its name, so nothing can write to it.
  return Program::load(artifact, artifact::Loading::Map);
}

} // namespace tercet::cli
