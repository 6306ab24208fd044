#include "backends/cpu/driver/CpuDriver.h"

#include "backends/cpu/driver/CpuQueue.h"
#include "backends/cpu/driver/Features.h"
#include "runtime/os/AvailableCpus.h"
#include "runtime/os/Fork.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

#include <algorithm>

namespace tercet::cpu {

static std::string describeHost(int threads) {
  return absl::StrCat(getHostBrand(), ", ", threads,
                      threads == 1 ? " thread" : " threads");
}

static absl::Status copyBytes(const void *from, size_t size, void *to) {
  std::copy_n(static_cast<const char *>(from), size, static_cast<char *>(to));
  return absl::OkStatus();
}

namespace {

class CpuDevice final : public Device {
public:
  explicit CpuDevice(std::unique_ptr<ThreadPool> threads)
      : threads(std::move(threads)) {}

  ~CpuDevice() override {
    if (fork.hasForked())
      std::ignore = threads.release();
  }

  std::string describe() const override {
    return describeHost(threads->getThreadCount());
  }

  bool sharesHostMemory() const override { return true; }

  absl::StatusOr<DeviceMemory> allocate(size_t size) override {
    ABSL_RETURN_IF_ERROR(fork.check("a loaded model"));
    ABSL_ASSIGN_OR_RETURN(std::span<char> block, tensorPool.allocate(size));
    return DeviceMemory{block.data(), size};
  }

  void free(DeviceMemory memory) override {
    if (!fork.hasForked())
      tensorPool.free({static_cast<char *>(memory.address), memory.size});
  }

  absl::Status upload(const void *from, DeviceMemory to) override {
    return copyBytes(from, to.size, to.address);
  }

  absl::Status download(DeviceMemory from, void *to) override {
    return copyBytes(from.address, from.size, to);
  }

  absl::StatusOr<std::unique_ptr<Kernels>>
  load(const artifact::Executable &executable, size_t kernelCount) override {
    ABSL_RETURN_IF_ERROR(checkFeatures(executable.features, getHostFeatures()));
    if (std::ranges::count(executable.features, "amx-tile") != 0)
      ABSL_RETURN_IF_ERROR(requestAmx());
    ABSL_ASSIGN_OR_RETURN(os::SharedObject code,
                          os::SharedObject::load(executable.code, "kernels"));
    auto kernels = std::make_unique<CpuKernels>(std::move(code));
    for (size_t i = 0; i < kernelCount; ++i) {
      CpuKernels::Entry &entry = kernels->entries.emplace_back();
      ABSL_ASSIGN_OR_RETURN(entry.plan, kernels->code.getFunction<PlanFunction>(
                                            absl::StrCat(kPlanPrefix, i)));
      ABSL_ASSIGN_OR_RETURN(entry.task, kernels->code.getFunction<TaskFunction>(
                                            absl::StrCat(kTaskPrefix, i)));
    }
    return kernels;
  }

  absl::StatusOr<std::unique_ptr<Queue>> createQueue() override {
    return std::make_unique<CpuQueue>(*threads, scratchPool);
  }

private:
  os::ForkDetector fork;
  std::unique_ptr<ThreadPool> threads;
  MemoryPool tensorPool;
  /// Apart, because scratch lives long and would split the tensors' free space.
  MemoryPool scratchPool;
};

class CpuDriver final : public Driver {
public:
  std::string_view getName() const override { return "cpu"; }
  std::string_view getTarget() const override { return "cpu"; }

  absl::StatusOr<std::vector<std::string>> listDevices() const override {
    return std::vector{absl::StrCat(describeHost(os::countAvailableCpus()),
                                    " (", absl::StrJoin(getHostFeatures(), " "),
                                    ")")};
  }

  absl::StatusOr<std::shared_ptr<Device>>
  open(size_t, const DeviceOptions &options) const override {
    int share = std::max(os::countAvailableCpus() / options.siblings, 1);
    ABSL_ASSIGN_OR_RETURN(
        std::unique_ptr<ThreadPool> threads,
        ThreadPool::create(options.threads != 0 ? options.threads : share));
    return std::make_shared<CpuDevice>(std::move(threads));
  }
};

} // namespace

const Driver &getDriver() {
  static const CpuDriver driver;
  return driver;
}

} // namespace tercet::cpu
