#ifndef TERCET_CLI_PROCESS_SIGNALS_H
#define TERCET_CLI_PROCESS_SIGNALS_H

#include <functional>
#include <list>
#include <mutex>

namespace tercet::cli {

/// Makes every signal that would end the process, and that can be caught, end
/// it with a message and exit status 1. Call it before any thread starts.
void handleSignals();

/// Holds off the end of an interrupted process, so that a step is never half
/// done.
std::unique_lock<std::recursive_mutex> deferInterruption();

/// While this exists, an interrupted process runs `undo` before it ends. Later
/// ones run first.
class OnInterruption {
public:
  explicit OnInterruption(std::function<void()> undo);
  OnInterruption(const OnInterruption &) = delete;
  ~OnInterruption();

private:
  std::list<std::function<void()>>::iterator entry;
};

} // namespace tercet::cli

#endif // TERCET_CLI_PROCESS_SIGNALS_H
