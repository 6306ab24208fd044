#include "cli/process/Console.h"

#include "runtime/error/Printable.h"

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

#include <cerrno>
#include <cstdio>
#include <sys/ioctl.h>
#include <unistd.h>

namespace tercet::cli {

absl::Status print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() ||
      std::fflush(stdout) != 0)
    return absl::ErrnoToStatus(errno, "cannot write to standard output");
  return absl::OkStatus();
}

static void report(const char *kind, std::string_view message) {
  showProgress("");
  std::string text = absl::StrJoin(
      absl::StrSplit(message, '\n', absl::SkipEmpty()), "\n",
      [](std::string *out, std::string_view line) { *out += printable(line); });
  std::fprintf(stderr, "tercet: %s: %s\n", kind, text.c_str());
}

void printError(std::string_view message) { report("error", message); }
void printWarning(std::string_view message) { report("warning", message); }

static constexpr std::string_view kUndecidedMark = "tercet/undecided";

absl::Status makeUndecidedError(std::string_view message) {
  absl::Status error = absl::FailedPreconditionError(message);
  error.SetPayload(kUndecidedMark, {});
  return error;
}

ExitStatus conclude(const absl::Status &status) {
  if (status.ok())
    return kSuccess;
  printError(status.message());
  return status.GetPayload(kUndecidedMark) ? kUndecided : kFailure;
}

void showProgress(std::string_view text) {
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0)
    return;
  // A line that wraps cannot be replaced.
  size_t columns = size.ws_col != 0 ? size.ws_col : 80;
  std::fprintf(stderr, "\r%s\x1b[K",
               printable(text).substr(0, columns - 1).c_str());
}

} // namespace tercet::cli
