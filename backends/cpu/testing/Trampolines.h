// Lets a test write a host program and its kernels as lambdas. Trampolines.cpp
// is a real shared object whose entries call back into the test.

#ifndef TERCET_BACKENDS_CPU_TESTING_TRAMPOLINES_H
#define TERCET_BACKENDS_CPU_TESTING_TRAMPOLINES_H

#include "runtime/abi/HostAbi.h"

#include <functional>

namespace tercet::fake {

/// Constant slot 0 holds its address.
using Main =
    std::function<bool(const abi::HostTable &, abi::Call *, abi::Failure &)>;

/// What one task is given.
struct Task {
  void *const *buffers;
  int64_t threads;
  int64_t index;
  void *scratch;
  abi::Failure &failure;
};

/// The first scalar of kernel 0 is its address.
struct Kernel {
  int64_t tasks;
  std::function<bool(const Task &)> run;
  int64_t scratchBytes = 0;
};

} // namespace tercet::fake

#endif // TERCET_BACKENDS_CPU_TESTING_TRAMPOLINES_H
