#include "python/native/Threads.h"

#include "absl/base/no_destructor.h"

#include <csignal>
#include <thread>
#include <unistd.h>

namespace tercet::python {
namespace nb = nanobind;

static absl::NoDestructor<os::Cancellation> byInterrupt, byExit;
/// The threads that are working without the GIL.
static std::atomic<int> busyThreads = 0;

ReleasedGil::ReleasedGil() {
  ++busyThreads;
  state = PyEval_SaveThread();
}

/// Before 3.14, Python ends a daemon thread here by unwinding its stack. That
/// would abort in the first `noexcept` function, or free objects without the
/// GIL.
[[gnu::noinline]] static void takeGil(PyThreadState *state) {
  struct SleepIfUnwound {
    ~SleepIfUnwound() {
      while (!hasGil)
        pause();
    }
    bool hasGil = false;
  } guard;
  PyEval_RestoreThread(state);
  guard.hasGil = true;
}

ReleasedGil::~ReleasedGil() {
  --busyThreads;
  takeGil(state);
}

void cancelCallsAtExit() {
  Py_AtExit([] {
    using namespace std::chrono_literals;
    byExit->request();
    for (auto waited = 0ms; busyThreads != 0 && waited < 1s; ++waited)
      std::this_thread::sleep_for(1ms);
  });
}

namespace {

/// Python's handler of SIGINT only sets a flag for the interpreter. While this
/// exists, the signal also requests `byInterrupt`.
class InterruptHook {
public:
  InterruptHook() {
    byInterrupt->reset();
    sigaction(SIGINT, nullptr, &pythons);
    isInstalled =
        pythons.sa_handler != SIG_DFL && pythons.sa_handler != SIG_IGN;
    struct sigaction hook = pythons;
    hook.sa_sigaction = handle;
    hook.sa_flags |= SA_SIGINFO;
    if (isInstalled)
      sigaction(SIGINT, &hook, nullptr);
  }
  InterruptHook(const InterruptHook &) = delete;
  ~InterruptHook() {
    if (isInstalled)
      sigaction(SIGINT, &pythons, nullptr);
  }

private:
  static void handle(int signal, siginfo_t *info, void *context) {
    if (pythons.sa_flags & SA_SIGINFO)
      pythons.sa_sigaction(signal, info, context);
    else
      pythons.sa_handler(signal);
    byInterrupt->request();
  }

  static inline struct sigaction pythons;
  bool isInstalled;
};

} // namespace

static bool hasDefaultHandler() {
  // `signal` wraps these in Python, at several times the cost.
  nb::module_ signal = nb::module_::import_("_signal");
  return signal.attr("getsignal")(SIGINT).is(
      signal.attr("default_int_handler"));
}

static void runSignalHandlers() {
  if (PyErr_CheckSignals() != 0)
    throw nb::python_error();
}

absl::Status callInterruptibly(
    bool isMainThread, bool isRepeatable,
    absl::FunctionRef<absl::Status(const os::Cancellation &)> call) {
  while (isMainThread && (isRepeatable || hasDefaultHandler())) {
    runSignalHandlers();
    absl::Status status;
    {
      InterruptHook hook;
      ReleasedGil released;
      status = call(*byInterrupt);
    }
    if (!absl::IsCancelled(status))
      return status;
    runSignalHandlers();
    if (!isRepeatable)
      return status;
  }
  ReleasedGil released;
  return call(*byExit);
}

} // namespace tercet::python
