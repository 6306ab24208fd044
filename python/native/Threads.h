// Calls that leave the GIL, and how Ctrl-C and the interpreter's exit end them.

#ifndef TERCET_PYTHON_NATIVE_THREADS_H
#define TERCET_PYTHON_NATIVE_THREADS_H

#include "runtime/os/Cancellation.h"

#include <nanobind/nanobind.h>

namespace tercet::python {

/// Lets other Python threads run while this exists. A daemon thread that comes
/// back to an interpreter that has ended sleeps until the process does.
class ReleasedGil {
public:
  ReleasedGil();
  ReleasedGil(const ReleasedGil &) = delete;
  ~ReleasedGil();

private:
  PyThreadState *state;
};

/// Has the end of the interpreter cancel the calls of daemon threads, so that
/// none is running while the process destroys the libraries that it uses.
void cancelCallsAtExit();

/// Runs `call` without the GIL. On the main thread, SIGINT cancels it, and what
/// Python's handler raises is raised. If the handler raises nothing, `call`
/// starts again, so one that is not `isRepeatable` is cancelled only under the
/// default handler, which always raises.
absl::Status callInterruptibly(
    bool isMainThread, bool isRepeatable,
    absl::FunctionRef<absl::Status(const os::Cancellation &)> call);

} // namespace tercet::python

#endif // TERCET_PYTHON_NATIVE_THREADS_H
