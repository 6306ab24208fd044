#include "backends/hopper/driver/Gpu.h"

#include "runtime/os/Cancellation.h"

#include "absl/cleanup/cleanup.h"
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
    trimSpare(0);
    synchronize().IgnoreError();
    enter([&] { return cuda.destroyStream(stream); }).IgnoreError();
  }
  if (context)
    cuda.releaseContext(device).IgnoreError();
}

absl::Status Gpu::enter(absl::FunctionRef<absl::Status()> body) const {
  static thread_local CUcontext entered = nullptr;
  if (entered == context)
    return body();
  ABSL_RETURN_IF_ERROR(cuda.pushContext(context));
  absl::Cleanup leave = [&, outer = std::exchange(entered, context)] {
    entered = outer;
    CUcontext left = nullptr;
    cuda.popContext(&left).IgnoreError();
  };
  return body();
}

absl::StatusOr<void *> Gpu::allocate(size_t size) {
  // A store of 4 bits is an atomic operation on 4 bytes.
  size_t padded = size == 0 ? 4 : (size + 3) / 4 * 4;
  CUdeviceptr address = 0;
  auto ask = [&] { return cuda.allocate(&address, padded, stream); };
  absl::Status status = enter(ask);
  if (absl::IsResourceExhausted(status)) {
    std::scoped_lock lock(mutex);
    trimSpare(0);
    status = enter(ask);
  }
  ABSL_RETURN_IF_ERROR(status);
  return reinterpret_cast<void *>(address);
}

absl::StatusOr<void *> Gpu::allocateRecycled(size_t size) {
  std::unique_lock lock(mutex);
  // The lowest, so that the order in which they were freed does not matter.
  void *found = nullptr;
  for (void *address : spare)
    if (recycled[address] == size && (!found || address < found))
      found = address;
  if (found) {
    std::erase(spare, found);
    return found;
  }
  // What is left is of sizes that have gone out of use.
  constexpr size_t kMostSpare = 16;
  trimSpare(kMostSpare);
  lock.unlock();
  ABSL_ASSIGN_OR_RETURN(void *address, allocate(size));
  lock.lock();
  recycled[address] = size;
  spare.reserve(recycled.size());
  return address;
}

void Gpu::trimSpare(size_t kept) {
  for (; spare.size() > kept; spare.erase(spare.begin())) {
    recycled.erase(spare.front());
    release(spare.front());
  }
}

void Gpu::release(void *address) {
  unreported.Update(
      enter([&] { return cuda.free(toDevicePointer(address), stream); }));
}

void Gpu::free(void *address) {
  std::scoped_lock lock(mutex);
  if (recycled.contains(address))
    spare.push_back(address);
  else
    release(address);
}

absl::Status Gpu::synchronize() {
  absl::Status status = enter([&] { return cuda.synchronize(stream); });
  std::scoped_lock lock(mutex);
  status.Update(std::exchange(unreported, absl::OkStatus()));
  return status;
}

void Gpu::letSimulatorAbandonLaunches() const {
  if (cuda.abandonLaunchesIf)
    cuda.abandonLaunchesIf(
        [](const void *data) -> int {
          return data &&
                 static_cast<const os::Cancellation *>(data)->isRequested();
        },
        os::getCancellation());
}

absl::Status Gpu::await(CUevent event) const {
  while (os::getCancellation() && !cuda.abandonLaunchesIf &&
         cuda.queryEvent.address(event) == CUDA_ERROR_NOT_READY) {
    ABSL_RETURN_IF_ERROR(os::checkCancellation());
    std::this_thread::yield();
  }
  ABSL_RETURN_IF_ERROR(cuda.synchronizeEvent(event));
  return os::checkCancellation();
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
    if (status.ok())
      status = await(event);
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
  ABSL_RETURN_IF_ERROR(awaitCancellably());
  ABSL_RETURN_IF_ERROR(enter(
      [&] { return cuda.download(to, toDevicePointer(from), size, stream); }));
  return synchronize();
}

std::pair<int, int> Gpu::getPlace() const {
  // No other library may take the simulator's memory for CUDA's.
  constexpr int kDLCUDA = 2, kDLExtDev = 12;
  return {cuda.abandonLaunchesIf ? kDLExtDev : kDLCUDA, device};
}

absl::Status Gpu::holdBack(intptr_t other) {
  return enter([&]() -> absl::Status {
    CUevent event = nullptr;
    ABSL_RETURN_IF_ERROR(cuda.createEvent(&event, CU_EVENT_DISABLE_TIMING));
    absl::Status status = cuda.recordEvent(event, stream);
    // DLPack's 1 and 2 are CUDA's own handles of its default streams.
    status.Update(
        cuda.waitForEvent(reinterpret_cast<CUstream>(other), event, 0));
    status.Update(cuda.destroyEvent(event));
    return status;
  });
}

absl::Status Gpu::awaitAllStreams() {
  return enter([&] { return cuda.synchronizeContext(); });
}

/// Without this, the driver takes a copy between two GPUs through the host.
absl::Status Gpu::reach(const Gpu &peer) {
  std::scoped_lock lock(mutex);
  if (peer.device == device || !peers.insert(peer.device).second)
    return absl::OkStatus();
  int canAccess = 0;
  ABSL_RETURN_IF_ERROR(cuda.canAccessPeer(&canAccess, device, peer.device));
  if (!canAccess)
    return absl::OkStatus();
  CUmemoryPool pool = nullptr;
  CUmemAccessDesc access{.location = {CU_MEM_LOCATION_TYPE_DEVICE, {device}},
                         .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  ABSL_RETURN_IF_ERROR(cuda.getPool(&pool, peer.device));
  ABSL_RETURN_IF_ERROR(cuda.setPoolAccess(pool, &access, 1));
  return enter([&] {
    // It fails if anything else in the process has done so already.
    cuda.enablePeerAccess(peer.context, 0).IgnoreError();
    return absl::OkStatus();
  });
}

absl::Status Gpu::copyBetweenPeers(Gpu &source, const void *from, Gpu &target,
                                   void *to, size_t size) {
  ABSL_RETURN_IF_ERROR(source.reach(target));
  ABSL_RETURN_IF_ERROR(target.reach(source));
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
