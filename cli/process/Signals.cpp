#include "cli/process/Signals.h"

#include "cli/process/Console.h"

#include <csignal>
#include <cstring>
#include <string>
#include <thread>
#include <unistd.h>

namespace tercet::cli {

namespace {
struct Interruption {
  std::recursive_mutex mutex;
  std::list<std::function<void()>> undos;
};
} // namespace

/// Never destroyed: a signal may come while the process exits.
static Interruption &getInterruption() {
  static auto *interruption = new Interruption;
  return *interruption;
}

std::unique_lock<std::recursive_mutex> deferInterruption() {
  return std::unique_lock(getInterruption().mutex);
}

OnInterruption::OnInterruption(std::function<void()> undo) {
  auto lock = deferInterruption();
  getInterruption().undos.push_front(std::move(undo));
  entry = getInterruption().undos.begin();
}

OnInterruption::~OnInterruption() {
  auto lock = deferInterruption();
  getInterruption().undos.erase(entry);
}

/// A thread of its own, unlike a handler, may do anything.
static void awaitInterruption(sigset_t signals) {
  int signal = 0;
  sigwait(&signals, &signal);
  auto lock = deferInterruption();
  for (const std::function<void()> &undo : getInterruption().undos)
    undo();
  printError(std::string("stopped by a signal: ") + strsignal(signal));
  _exit(kFailure);
}

static void reportCrash(int signal) {
  std::string_view message =
      signal == SIGBUS
          ? "tercet: error: a file was cut short or became unreadable while "
            "it was in use\n"
          : "tercet: error: the process crashed; this is a fault in Tercet, "
            "please report it with the model and the command\n";
  [[maybe_unused]] ssize_t written =
      write(STDERR_FILENO, message.data(), message.size());
  _exit(kFailure);
}

void handleSignals() {
  // Writes then fail with an error that their callers report.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // If this is inherited as ignored, children leave no exit status.
  std::signal(SIGCHLD, SIG_DFL);

  // The handler needs a stack even if the crash was running out of it.
  static char spareStack[1 << 16];
  stack_t stack{.ss_sp = spareStack, .ss_size = sizeof(spareStack)};
  sigaltstack(&stack, nullptr);
  struct sigaction crash{};
  crash.sa_handler = reportCrash;
  crash.sa_flags = SA_ONSTACK;
  for (int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP})
    sigaction(signal, &crash, nullptr);

  sigset_t interruptions;
  sigemptyset(&interruptions);
  for (int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU}) {
    // What the parent ignores, as nohup does, stays ignored.
    struct sigaction inherited{};
    sigaction(signal, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN)
      sigaddset(&interruptions, signal);
  }
  pthread_sigmask(SIG_BLOCK, &interruptions, nullptr);
  std::thread(awaitInterruption, interruptions).detach();
}

} // namespace tercet::cli
