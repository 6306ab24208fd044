#include "runtime/os/Cancellation.h"

#include <csetjmp>
#include <csignal>
#include <mutex>
#include <pthread.h>
#include <semaphore.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>
#include <utility>

namespace tercet::os {
namespace {

using namespace std::chrono_literals;

/// It is ignored by default, and may come for no reason, so a program that has
/// its own use for it takes no harm.
constexpr int kSignal = SIGURG;
/// Most calls stop by themselves in this time, and no signal is needed.
constexpr auto kGrace = 20ms;
constexpr auto kRetry = 1ms;

/// One use of `runStoppably`.
struct Frame {
  std::span<const char> code;
  std::jmp_buf exit;
};

void handleSignal(int signal, siginfo_t *info, void *context);

/// What the watchdog and the signal handler know of a thread.
struct Thread {
  ~Thread();

  /// Tells this record from one of another copy of the runtime in the process.
  decltype(&handleSignal) handler = handleSignal;
  std::atomic<const Cancellation *> cancellation = nullptr;
  /// The innermost. A host program's encloses those of its kernels.
  std::atomic<Frame *> frame = nullptr;
  pthread_t id{};
  bool isListed = false;
  Thread *next = nullptr;

  bool isCancelled() const {
    const Cancellation *current = cancellation;
    return current && current->isRequested();
  }
};

thread_local Thread thisThread;

/// Guards the list, and keeps alive any cancellation that is read through it.
std::mutex mutex;
Thread *threads = nullptr;
std::atomic<bool> hasWatchdog = false;
sem_t requests;
struct sigaction earlierAction;

Thread::~Thread() {
  if (!isListed)
    return;
  std::scoped_lock lock(mutex);
  Thread **link = &threads;
  while (*link != this)
    link = &(*link)->next;
  *link = next;
}

[[noreturn]] void leave(Frame *frame) { _longjmp(frame->exit, 1); }

/// The record comes with the signal, since finding a thread-local variable of a
/// shared library may allocate.
void handleSignal(int signal, siginfo_t *info, void *context) {
  auto *thread = static_cast<Thread *>(info->si_value.sival_ptr);
  if (info->si_code != SI_QUEUE || info->si_pid != getpid() ||
      reinterpret_cast<uintptr_t>(thread) <= UINT32_MAX ||
      thread->handler != handleSignal) {
    if (earlierAction.sa_handler == SIG_DFL ||
        earlierAction.sa_handler == SIG_IGN)
      return;
    if (earlierAction.sa_flags & SA_SIGINFO)
      earlierAction.sa_sigaction(signal, info, context);
    else
      earlierAction.sa_handler(signal);
    return;
  }
  Frame *frame = thread->frame;
  greg_t *registers = static_cast<ucontext_t *>(context)->uc_mcontext.gregs;
  if (!frame || !thread->isCancelled() ||
      registers[REG_RIP] - reinterpret_cast<uintptr_t>(frame->code.data()) >=
          frame->code.size())
    return;
  // The thread goes on as if it had called `leave`. Returning, and not jumping
  // from here, lets the kernel restore its signal mask and stack.
  registers[REG_RIP] = reinterpret_cast<greg_t>(&leave);
  registers[REG_RDI] = reinterpret_cast<greg_t>(frame);
  registers[REG_RSP] = (registers[REG_RSP] & -16) - 8;
}

/// A process in which no call is slow to stop never gets the handler.
void installHandler() {
  [[maybe_unused]] static int installed = [] {
    struct sigaction action{};
    action.sa_sigaction = handleSignal;
    action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
    sigaction(kSignal, nullptr, &earlierAction);
    return sigaction(kSignal, &action, nullptr);
  }();
}

/// Returns whether there were any.
bool signalCancelledThreads() {
  std::scoped_lock lock(mutex);
  bool hasFound = false;
  for (Thread *thread = threads; thread; thread = thread->next)
    if (thread->isCancelled()) {
      installHandler();
      pthread_sigqueue(thread->id, kSignal, {.sival_ptr = thread});
      hasFound = true;
    }
  return hasFound;
}

void watch() {
  pthread_setname_np(pthread_self(), "tercet-watchdog");
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  while (true) {
    sem_wait(&requests);
    while (sem_trywait(&requests) == 0)
      continue;
    std::this_thread::sleep_for(kGrace);
    while (signalCancelledThreads())
      std::this_thread::sleep_for(kRetry);
  }
}

/// A child of `fork` has only the thread that called it.
void startAfresh() {
  threads = nullptr;
  thisThread.isListed = false;
  hasWatchdog = false;
  mutex.unlock();
}

void list(Thread &thread) {
  [[maybe_unused]] static int registered =
      pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, startAfresh);
  std::scoped_lock lock(mutex);
  if (!hasWatchdog) {
    sem_init(&requests, 0, 0);
    std::thread(watch).detach();
    hasWatchdog = true;
  }
  thread.id = pthread_self();
  thread.next = std::exchange(threads, &thread);
  thread.isListed = true;
}

} // namespace

/// Waits until the watchdog is not looking at it.
Cancellation::~Cancellation() { std::scoped_lock lock(mutex); }

void Cancellation::request() {
  requested = true;
  if (hasWatchdog)
    sem_post(&requests);
}

CancellationScope::CancellationScope(const Cancellation *cancellation)
    : outer(getCancellation()) {
  if (cancellation == outer)
    return;
  if (!thisThread.isListed)
    list(thisThread);
  thisThread.cancellation = cancellation;
}

CancellationScope::~CancellationScope() {
  thisThread.cancellation.store(outer, std::memory_order_release);
}

const Cancellation *getCancellation() {
  return thisThread.cancellation.load(std::memory_order_relaxed);
}

absl::Status checkCancellation() {
  return thisThread.isCancelled()
             ? absl::CancelledError("the call was cancelled")
             : absl::OkStatus();
}

bool runStoppably(std::span<const char> code, absl::FunctionRef<void()> body) {
  if (!getCancellation()) {
    body();
    return true;
  }
  // A request that this misses comes late enough for the watchdog to see the
  // thread's scope.
  if (thisThread.isCancelled())
    return false;
  Frame frame;
  frame.code = code;
  Frame *const outer = thisThread.frame.load(std::memory_order_relaxed);
  if (_setjmp(frame.exit) != 0) {
    thisThread.frame.store(outer, std::memory_order_release);
    return false;
  }
  thisThread.frame.store(&frame, std::memory_order_release);
  body();
  thisThread.frame.store(outer, std::memory_order_release);
  return true;
}

} // namespace tercet::os
