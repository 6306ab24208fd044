#include "conformance/harness/DelayingDriver.h"

#include "absl/status/status_macros.h"

#include <cstring>
#include <mutex>
#include <random>
#include <thread>

namespace tercet::conformance {
namespace {

class Delays {
public:
  explicit Delays(uint64_t seed) : random(seed) {
    constexpr std::array kLongest = {0, 200, 2000};
    longest = kLongest[random() % kLongest.size()];
  }

  void pause() {
    std::unique_lock lock(mutex);
    uint64_t microseconds = random() % 2 ? random() % (longest + 1) : 0;
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds(microseconds));
  }

private:
  std::mutex mutex;
  std::mt19937_64 random;
  uint64_t longest;
};

struct DelayedQueue final : Queue {
  DelayedQueue(std::unique_ptr<Queue> inner, Delays &delays)
      : inner(std::move(inner)), delays(delays) {}

  absl::Status launch(const Kernels &kernels, const Launch &launch) override {
    delays.pause();
    return inner->launch(kernels, launch);
  }
  absl::Status copy(DeviceMemory from, void *to) override {
    delays.pause();
    return inner->copy(from, to);
  }
  absl::Status zero(DeviceMemory memory) override {
    return inner->zero(memory);
  }
  absl::Status finish() override { return inner->finish(); }

  std::unique_ptr<Queue> inner;
  Delays &delays;
};

struct DelayedDevice final : Device {
  DelayedDevice(std::shared_ptr<Device> inner, uint64_t seed)
      : inner(std::move(inner)), seed(seed), delays(seed) {}

  std::string describe() const override { return inner->describe(); }
  bool sharesHostMemory() const override { return inner->sharesHostMemory(); }

  absl::StatusOr<DeviceMemory> allocate(size_t size) override {
    return inner->allocate(size);
  }
  /// What is read after this is then wrong, even if nothing has reused it.
  void free(DeviceMemory memory) override {
    constexpr int kPoison = 0x5a;
    if (sharesHostMemory())
      std::memset(memory.address, kPoison, memory.size);
    inner->free(memory);
  }

  absl::Status upload(const void *from, DeviceMemory to) override {
    delays.pause();
    return inner->upload(from, to);
  }
  absl::Status download(DeviceMemory from, void *to) override {
    delays.pause();
    return inner->download(from, to);
  }

  absl::StatusOr<std::shared_ptr<Device>> openCopier() override {
    ABSL_ASSIGN_OR_RETURN(std::shared_ptr<Device> copier, inner->openCopier());
    return std::make_shared<DelayedDevice>(copier ? copier : inner, ~seed);
  }
  std::optional<absl::Status> copyBetweenPeers(Device &source,
                                               DeviceMemory from,
                                               Device &target,
                                               void *to) override {
    delays.pause();
    return inner->copyBetweenPeers(
        *static_cast<DelayedDevice &>(source).inner, from,
        *static_cast<DelayedDevice &>(target).inner, to);
  }

  absl::StatusOr<std::unique_ptr<Kernels>>
  load(const artifact::Executable &executable, size_t kernelCount) override {
    return inner->load(executable, kernelCount);
  }
  absl::StatusOr<std::unique_ptr<Queue>> createQueue() override {
    ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Queue> queue, inner->createQueue());
    return std::make_unique<DelayedQueue>(std::move(queue), delays);
  }

  std::shared_ptr<Device> inner;
  uint64_t seed;
  Delays delays;
};

} // namespace

absl::StatusOr<std::shared_ptr<Device>>
DelayingDriver::open(size_t ordinal, const DeviceOptions &options) const {
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<Device> device,
                        inner.open(ordinal, options));
  return std::make_shared<DelayedDevice>(std::move(device), seed);
}

} // namespace tercet::conformance
