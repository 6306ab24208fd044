#include "cli/process/FatalErrors.h"

#include "cli/process/Console.h"

#include "absl/strings/str_cat.h"
#include "llvm/Support/ErrorHandling.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <new>

namespace tercet::cli {

static std::atomic<bool> blamesModel;
/// Never unlocked, so that only the first thread to fail says why.
static std::recursive_mutex ending;

static const char *getBlame() {
  return blamesModel ? "the model is corrupt or too large: "
                     : "the compiler failed: ";
}

[[noreturn]] static void endProcess(const char *reason) {
  ending.lock();
  printError(absl::StrCat(getBlame(), reason));
  std::_Exit(kFailure);
}

/// Allocates nothing.
[[noreturn]] static void endForLackOfMemory() {
  ending.lock();
  std::fprintf(stderr, "tercet: error: %sout of memory\n", getBlame());
  std::_Exit(kFailure);
}

void expectFatalErrors(bool isImporting) {
  static std::once_flag installed;
  std::call_once(installed, [] {
    llvm::install_fatal_error_handler(
        [](void *, const char *reason, bool) { endProcess(reason); });
    llvm::install_bad_alloc_error_handler(
        [](void *, const char *, bool) { endForLackOfMemory(); });
  });
  blamesModel = isImporting;
}

void endProcessOnExceptions() {
  std::set_new_handler(endForLackOfMemory);
  std::set_terminate([] {
    try {
      if (std::exception_ptr uncaught = std::current_exception())
        std::rethrow_exception(uncaught);
    } catch (const std::bad_alloc &) {
      endForLackOfMemory();
    } catch (const std::exception &exception) {
      endProcess(exception.what());
    }
    std::abort();
  });
}

} // namespace tercet::cli
