#ifndef TERCET_BACKENDS_CPU_DRIVER_CPUQUEUE_H
#define TERCET_BACKENDS_CPU_DRIVER_CPUQUEUE_H

#include "backends/cpu/abi/KernelAbi.h"
#include "backends/cpu/driver/MemoryPool.h"
#include "backends/cpu/driver/ThreadPool.h"
#include "runtime/device/Device.h"
#include "runtime/os/SharedObject.h"

namespace tercet::cpu {

struct CpuKernels final : Kernels {
  struct Entry {
    PlanFunction plan;
    TaskFunction task;
  };

  explicit CpuKernels(os::SharedObject code) : code(std::move(code)) {}

  os::SharedObject code;
  std::vector<Entry> entries;
};

/// Does each piece of work before it returns.
class CpuQueue final : public Queue {
public:
  CpuQueue(ThreadPool &threads, MemoryPool &scratchPool)
      : threads(threads), scratchPool(scratchPool) {}
  ~CpuQueue() override { releaseScratch(); }

  absl::Status launch(const Kernels &kernels, const Launch &launch) override;
  absl::Status copy(DeviceMemory from, void *to) override;
  absl::Status zero(DeviceMemory memory) override;
  absl::Status finish() override { return absl::OkStatus(); }

private:
  absl::Status reserveScratch(int64_t bytesPerThread);
  void releaseScratch();

  ThreadPool &threads;
  MemoryPool &scratchPool;
  /// A slice for each thread. It only grows, so that a slice stays in the cache
  /// of one core from kernel to kernel.
  std::span<char> scratch;
  int64_t scratchStride = 0;
};

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_DRIVER_CPUQUEUE_H
