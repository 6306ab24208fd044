#include "fuzz/oracle/Attempt.h"

#include "fuzz/oracle/Tier.h"

#include "llvm/Support/ErrorHandling.h"

#include <csignal>
#include <cstring>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tercet::fuzz {
namespace {

constexpr unsigned kSecondsBeforeHang = 60;

/// In memory that the child shares, so that it survives a crash.
struct Report {
  std::array<char, 64> stage;
  std::array<char, 64> kind;
  std::array<char, 2048> detail;
};

void copy(std::string_view text, std::span<char> to) {
  to[text.copy(to.data(), to.size() - 1)] = '\0';
}

} // namespace

Attempt attempt(conformance::Case test) {
  static void *shared = mmap(nullptr, sizeof(Report), PROT_READ | PROT_WRITE,
                             MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED)
    llvm::report_bad_alloc_error("cannot share memory with a child");
  Report &report = *new (shared) Report();
  pid_t child = fork();
  if (child == 0) {
    alarm(kSecondsBeforeHang);
    test.options.progress = [&](std::string_view step, int, int) {
      copy(step, report.stage);
    };
    if (auto fault = runTier(test).fault) {
      copy(fault->kind, report.kind);
      copy(fault->detail, report.detail);
    }
    _exit(0);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0)
    llvm::reportFatalUsageError("cannot run a child process");

  Attempt result{.stage = report.stage.data()};
  if (WIFSIGNALED(status))
    result.fault = {WTERMSIG(status) == SIGALRM ? "hangs" : "crashes",
                    strsignal(WTERMSIG(status))};
  else if (status != 0)
    result.fault = {"crashes",
                    "exit status " + std::to_string(WEXITSTATUS(status))};
  else if (report.kind[0] != '\0')
    result.fault = {report.kind.data(), report.detail.data()};
  return result;
}

} // namespace tercet::fuzz
