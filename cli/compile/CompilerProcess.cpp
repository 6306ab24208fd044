#include "cli/compile/CompilerProcess.h"

#include "backends/Backends.h"
#include "cli/compile/CompileRequest.h"
#include "cli/process/Console.h"
#include "cli/process/FatalErrors.h"
#include "compiler/Compile.h"
#include "runtime/os/AtomicFile.h"

#include "absl/strings/str_cat.h"

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <sys/prctl.h>

namespace tercet::cli {

static absl::Status carryOut(CompileRequest request) {
  // `tercet` removes the output's directory however this process ends.
  setenv("TMPDIR",
         std::filesystem::path(request.outputPath).parent_path().c_str(), 1);
  os::keepLedger(request.ledger);
  request.options.progress = [](std::string_view step, int done, int total) {
    expectFatalErrors(step == "import");
    showProgress(total > 1 ? absl::StrCat(step, " ", done, "/", total)
                           : std::string(step));
  };
  request.options.warn = printWarning;
  absl::Status status = compile(request.modelPath, request.outputPath,
                                request.options, getBackends());
  showProgress("");
  return status.ok() ? os::AtomicFile::write(request.listPath, listReadFiles())
                     : status;
}

int runCompilerProcess(const char *request) {
  // Even if `tercet` is killed outright, no compiler stays behind.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  expectFatalErrors(/*isImporting=*/false);
  endProcessOnExceptions();
  return conclude(carryOut(CompileRequest::decode(request)));
}

} // namespace tercet::cli
