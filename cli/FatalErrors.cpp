#include "cli/FatalErrors.h"

#include "cli/process/Console.h"

#include "absl/strings/str_cat.h"
#include "llvm/Support/ErrorHandling.h"

#include <atomic>
#include <cstdlib>
#include <mutex>

namespace tercet::cli {

static std::atomic<bool> blamesModel;

void printFatalError(std::string_view reason) {
  printError(absl::StrCat(blamesModel ? "the model is corrupt or too large: "
                                      : "the compiler failed: ",
                          reason));
}

static void endProcess(void *, const char *reason, bool) {
  printFatalError(reason);
  std::_Exit(kFailure);
}

void expectFatalErrors(bool isImporting) {
  static std::once_flag installed;
  std::call_once(installed, [] {
    llvm::install_fatal_error_handler(endProcess);
    llvm::install_bad_alloc_error_handler(endProcess);
  });
  blamesModel = isImporting;
}

} // namespace tercet::cli
