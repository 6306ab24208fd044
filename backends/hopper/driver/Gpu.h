#ifndef TERCET_BACKENDS_HOPPER_DRIVER_GPU_H
#define TERCET_BACKENDS_HOPPER_DRIVER_GPU_H

#include "backends/hopper/driver/Cuda.h"

#include "absl/functional/function_ref.h"

#include <memory>
#include <mutex>

namespace tercet::hopper {

inline CUdeviceptr toDevicePointer(const void *address) {
  return reinterpret_cast<CUdeviceptr>(address);
}

/// A device's primary context, and one stream that orders all that a logical
/// device does there. Memory can therefore be freed as soon as its last use is
/// queued.
class Gpu {
public:
  static absl::StatusOr<std::unique_ptr<Gpu>> open(const Cuda &cuda,
                                                   CUdevice device);
  ~Gpu();

  /// Runs `body` in the context, and leaves the thread's own as it was.
  absl::Status enter(absl::FunctionRef<absl::Status()> body) const;

  absl::StatusOr<void *> allocate(size_t size) const;
  void free(void *address);
  /// Waits for the stream. Also reports a failure of `free`, which cannot.
  absl::Status synchronize();
  /// If the thread works under a cancellation, waits for the stream or until
  /// that is requested. A wait that follows is then short.
  absl::Status awaitCancellably();

  absl::Status upload(const void *from, void *to, size_t size);
  absl::Status download(const void *from, void *to, size_t size);
  /// On this stream, which is that of `source` or of `target`.
  absl::Status copyBetweenPeers(const Gpu &source, const void *from,
                                Gpu &target, void *to, size_t size);

  /// The same device, with another stream.
  absl::StatusOr<std::unique_ptr<Gpu>> reopen() const {
    return open(cuda, device);
  }

  const Cuda &cuda;
  CUstream stream = nullptr;
  int multiprocessors = 0;

private:
  Gpu(const Cuda &cuda, CUdevice device) : cuda(cuda), device(device) {}

  CUdevice device;
  CUcontext context = nullptr;
  std::mutex mutex;
  absl::Status unreported;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_DRIVER_GPU_H
