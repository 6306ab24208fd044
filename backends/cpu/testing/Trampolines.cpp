#include "backends/cpu/testing/Trampolines.h"

#include "backends/cpu/abi/KernelAbi.h"

#include <bit>

using namespace tercet;

// NOLINTBEGIN(readability-identifier-naming): the ABI gives these names.
extern "C" bool tercet_main(const abi::HostTable *table, abi::Call *call,
                            abi::Failure *failure) {
  intptr_t main = 0;
  return table->read(call, table->constant(call, 0), 0, sizeof(main), &main) &&
         (*std::bit_cast<const fake::Main *>(main))(*table, call, *failure);
}

extern "C" void tercet_plan_0(const int64_t *scalars, int64_t,
                              cpu::Plan *plan) {
  const auto *kernel = std::bit_cast<const fake::Kernel *>(scalars[0]);
  plan->tasks = kernel->tasks;
  plan->scratchBytes = kernel->scratchBytes;
}

extern "C" bool tercet_task_0(void *const *buffers, const int64_t *scalars,
                              int64_t threads, int64_t task, void *scratch,
                              abi::Failure *failure) {
  return std::bit_cast<const fake::Kernel *>(scalars[0])
      ->run({buffers, threads, task, scratch, *failure});
}
// NOLINTEND(readability-identifier-naming)
