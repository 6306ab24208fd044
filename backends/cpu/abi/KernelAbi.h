// How the CPU driver calls compiled kernels. Released artifacts depend on it.

#ifndef TERCET_BACKENDS_CPU_ABI_KERNELABI_H
#define TERCET_BACKENDS_CPU_ABI_KERNELABI_H

#include "runtime/abi/HostAbi.h"

#include <cstdint>

namespace tercet::cpu {

struct Plan {
  /// Independent tasks; may be 0. Kernels make work that is too small to be
  /// worth waking a thread for into one task.
  int64_t tasks;
  /// Uninitialised memory, aligned to 64 bytes, that a task has to itself.
  int64_t scratchBytes;
  /// These two stay 0 unless the executable lists `kFinishingFeature`. So many
  /// more tasks, numbered on from `tasks`, run once all of those have ended.
  int64_t finishingTasks;
  /// Like the scratch, but one piece for all tasks.
  int64_t sharedBytes;
};

/// Listed among an executable's features, so that older runtimes refuse it.
inline constexpr char kFinishingFeature[] = "finishing-tasks";

/// Kernel N exports these as `tercet_plan_N` and `tercet_task_N`. `threads` is
/// the same in a plan and its tasks; it shapes the tasks, never the results.
using PlanFunction = void (*)(const int64_t *scalars, int64_t threads, Plan *);

/// Returns false after filling in the failure. Buffers that come from the
/// runtime are aligned to 64 bytes, and a caller's to their elements.
using TaskFunction = bool (*)(void *const *buffers, const int64_t *scalars,
                              int64_t threads, int64_t task, void *scratch,
                              abi::Failure *, void *shared);

inline constexpr char kPlanPrefix[] = "tercet_plan_";
inline constexpr char kTaskPrefix[] = "tercet_task_";

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_ABI_KERNELABI_H
