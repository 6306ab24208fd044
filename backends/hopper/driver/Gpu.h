#ifndef TERCET_BACKENDS_HOPPER_DRIVER_GPU_H
#define TERCET_BACKENDS_HOPPER_DRIVER_GPU_H

#include "backends/hopper/driver/Cuda.h"
#include "runtime/device/Interop.h"

#include "absl/functional/function_ref.h"

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

namespace tercet::hopper {

inline CUdeviceptr toDevicePointer(const void *address) {
  return reinterpret_cast<CUdeviceptr>(address);
}

/// A device's primary context, and one stream that orders all that a logical
/// device does there. Memory can therefore be freed as soon as its last use is
/// queued.
class Gpu final : public Interop {
public:
  static absl::StatusOr<std::unique_ptr<Gpu>> open(const Cuda &cuda,
                                                   CUdevice device);
  ~Gpu() override;

  /// Runs `body` in the context, and leaves the thread's own as it was. Within
  /// that, entering again costs nothing.
  absl::Status enter(absl::FunctionRef<absl::Status()> body) const;

  absl::StatusOr<void *> allocate(size_t size);
  /// Likewise, but once freed it is kept for the next such request, which then
  /// gets the same address with no call of the driver.
  absl::StatusOr<void *> allocateRecycled(size_t size);
  void free(void *address);
  /// Waits for the stream. Also reports a failure of `free`, which cannot.
  absl::Status synchronize();
  /// If the thread works under a cancellation, waits for the stream or until
  /// that is requested. A wait that follows is then short.
  absl::Status awaitCancellably();
  /// Within the context: waits for `event`, or for the thread's cancellation.
  absl::Status await(CUevent event) const;
  /// Has the simulator end this thread's next launches if it is cancelled. They
  /// must be waited for while it works under that cancellation.
  void letSimulatorAbandonLaunches() const;

  absl::Status upload(const void *from, void *to, size_t size);
  absl::Status download(const void *from, void *to, size_t size);
  /// On this stream, which is that of `source` or of `target`.
  absl::Status copyBetweenPeers(Gpu &source, const void *from, Gpu &target,
                                void *to, size_t size);

  /// Lets this device's kernels and copies use the peer's memory, if they can.
  absl::Status reach(const Gpu &peer);

  std::pair<int, int> getPlace() const override;
  intptr_t getStream() const override {
    return reinterpret_cast<intptr_t>(stream);
  }
  absl::Status holdBack(intptr_t other) override;
  absl::Status awaitAllStreams() override;

  /// The same device, with another stream.
  absl::StatusOr<std::unique_ptr<Gpu>> reopen() const {
    return open(cuda, device);
  }

  const Cuda &cuda;
  const CUdevice device;
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  int multiprocessors = 0;

private:
  Gpu(const Cuda &cuda, CUdevice device) : cuda(cuda), device(device) {}

  /// Frees all spare blocks but the newest `kept`. The lock is held.
  void trimSpare(size_t kept);
  void release(void *address);

  std::mutex mutex;
  absl::Status unreported;
  /// The sizes of the recycled blocks, and those that are free, oldest first.
  std::map<void *, size_t> recycled;
  std::vector<void *> spare;
  /// Whose memory this device has been given the right to reach.
  std::set<CUdevice> peers;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_DRIVER_GPU_H
