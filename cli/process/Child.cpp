#include "cli/process/Child.h"

#include "cli/process/Signals.h"
#include "runtime/error/Printable.h"

#include "absl/strings/str_cat.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tercet::cli {

absl::StatusOr<siginfo_t> runChild(std::vector<std::string> command,
                                   std::string_view role) {
  std::vector<char *> arguments(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i)
    arguments[i] = command[i].data();

  auto lock = deferInterruption();
  pid_t child = 0;
  if (int error = posix_spawnp(&child, arguments[0], nullptr, nullptr,
                               arguments.data(), environ))
    return absl::ErrnoToStatus(
        error, absl::StrCat("cannot start ", role, " ", quote(command[0])));
  OnInterruption stop([child] {
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
  });
  lock.unlock();

  // The child is reaped only under the lock, so `stop` cannot hit a reused id.
  siginfo_t end{};
  TEMP_FAILURE_RETRY(waitid(P_PID, child, &end, WEXITED | WNOWAIT));
  lock.lock();
  waitpid(child, nullptr, 0);
  return end;
}

} // namespace tercet::cli
