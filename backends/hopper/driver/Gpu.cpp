#include "backends/hopper/driver/Gpu.h"

#include "runtime/os/Cancellation.h"

#include "absl/status/status_macros.h"

#include <thread>
#include <utility>

namespace tercet::hopper {

absl::StatusOr<std::unique_ptr<Gpu>> Gpu::open(const Cuda &cuda,
                                               CUdevice device) {
  std::unique_ptr<Gpu> gpu(new Gpu(cuda, device));
  ABSL_RETURN_IF_ERROR(cuda.getDeviceAttribute(
      &gpu->multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device));
  ABSL_RETURN_IF_ERROR(cuda.retainContext(&gpu->context, device));
  // The pool would otherwise hand its memory back at each wait.
  CUmemoryPool pool = nullptr;
  cuuint64_t keptBytes = UINT64_MAX;
  ABSL_RETURN_IF_ERROR(cuda.getPool(&pool, device));
  ABSL_RETURN_IF_ERROR(cuda.setPoolAttribute(
      pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keptBytes));
  ABSL_RETURN_IF_ERROR(gpu->enter(
      [&] { return cuda.createStream(&gpu->stream, CU_STREAM_NON_BLOCKING); }));
  return gpu;
}

/// There is nobody left to tell of a failure.
Gpu::~Gpu() {
  if (stream) {
    synchronize().IgnoreError();
    enter([&] { return cuda.destroyStream(stream); }).IgnoreError();
  }
  if (context)
    cuda.releaseContext(device).IgnoreError();
}

absl::Status Gpu::enter(absl::FunctionRef<absl::Status()> body) const {
  ABSL_RETURN_IF_ERROR(cuda.pushContext(context));
  absl::Status status = body();
  CUcontext left = nullptr;
  status.Update(cuda.popContext(&left));
  return status;
}

absl::StatusOr<void *> Gpu::allocate(size_t size) const {
  // A store of 4 bits is an atomic operation on 4 bytes.
  size_t padded = size == 0 ? 4 : (size + 3) / 4 * 4;
  CUdeviceptr address = 0;
  ABSL_RETURN_IF_ERROR(
      enter([&] { return cuda.allocate(&address, padded, stream); }));
  return reinterpret_cast<void *>(address);
}

void Gpu::free(void *address) {
  absl::Status status =
      enter([&] { return cuda.free(toDevicePointer(address), stream); });
  std::scoped_lock lock(mutex);
  unreported.Update(status);
}

absl::Status Gpu::synchronize() {
  absl::Status status = enter([&] { return cuda.synchronize(stream); });
  std::scoped_lock lock(mutex);
  status.Update(std::exchange(unreported, absl::OkStatus()));
  return status;
}

absl::Status Gpu::awaitCancellably() {
  if (!os::getCancellation())
    return absl::OkStatus();
  // The simulator works only in a wait, and abandons the call's launches. None
  // may be left, since they refer to the cancellation.
  if (cuda.abandonLaunchesIf) {
    ABSL_RETURN_IF_ERROR(synchronize());
    return os::checkCancellation();
  }
  // An event, since other threads may keep the stream busy for ever.
  return enter([&]() -> absl::Status {
    CUevent event = nullptr;
    ABSL_RETURN_IF_ERROR(cuda.createEvent(&event, CU_EVENT_DISABLE_TIMING));
    absl::Status status = cuda.recordEvent(event, stream);
    while (status.ok() &&
           cuda.queryEvent.address(event) == CUDA_ERROR_NOT_READY) {
      status = os::checkCancellation();
      std::this_thread::yield();
    }
    status.Update(cuda.destroyEvent(event));
    return status;
  });
}

absl::Status Gpu::upload(const void *from, void *to, size_t size) {
  if (size == 0)
    return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(awaitCancellably());
  ABSL_RETURN_IF_ERROR(enter(
      [&] { return cuda.upload(toDevicePointer(to), from, size, stream); }));
  return synchronize();
}

absl::Status Gpu::download(const void *from, void *to, size_t size) {
  if (size == 0)
    return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(enter(
      [&] { return cuda.download(to, toDevicePointer(from), size, stream); }));
  return synchronize();
}

absl::Status Gpu::copyBetweenPeers(const Gpu &source, const void *from,
                                   Gpu &target, void *to, size_t size) {
  // The memory exists only once the stream that allocated it has come that far.
  if (&target != this)
    ABSL_RETURN_IF_ERROR(target.synchronize());
  ABSL_RETURN_IF_ERROR(enter([&] {
    return cuda.copyBetweenPeers(toDevicePointer(to), target.context,
                                 toDevicePointer(from), source.context, size,
                                 stream);
  }));
  return synchronize();
}

} // namespace tercet::hopper
