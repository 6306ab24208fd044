#include "backends/hopper/sim/driver/Driver.h"

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"

#include <cfenv>
#include <mutex>

namespace tercet::sim {

static thread_local Fault lastFault{CUDA_SUCCESS};

static uint64_t readSetting(const char *name, uint64_t usual, uint64_t most) {
  const char *text = std::getenv(name);
  uint64_t value = usual;
  requireValue(!text || (absl::SimpleAtoi(text, &value) && value <= most), name,
               " must be a whole number up to ", most);
  return value;
}

uintptr_t makeHandle() {
  static uintptr_t last = 0x1000;
  return last += sizeof(void *);
}

Driver::Driver()
    : devices(readSetting("TERCET_SIM_DEVICES", 4, 64)),
      deviceBytes(readSetting("TERCET_SIM_MEMORY_MIB", 8 << 10, 1 << 20) << 20),
      multiprocessors(
          readSetting("TERCET_SIM_MULTIPROCESSORS", kMultiprocessors, 1024)),
      random(readSetting("TERCET_SIM_SEED", 0, UINT64_MAX)) {
  if (devices.empty())
    fail(CUDA_ERROR_NO_DEVICE, "TERCET_SIM_DEVICES is 0");
  requireValue(multiprocessors > 0, "TERCET_SIM_MULTIPROCESSORS is 0");
}

Device &Driver::getDevice(CUdevice ordinal) {
  if (ordinal < 0 || ordinal >= std::ssize(devices))
    fail(CUDA_ERROR_INVALID_DEVICE, "there is no device ", ordinal);
  return devices[ordinal];
}

CUcontext Driver::getCurrentHandle() {
  if (getContextStack().empty())
    fail(CUDA_ERROR_INVALID_CONTEXT, "the thread has no current context");
  contexts.get(getContextStack().back());
  return getContextStack().back();
}

StreamEntry Driver::getStream(CUstream handle) {
  if (!handle || handle == CU_STREAM_LEGACY)
    return {getCurrentHandle(), getCurrent().defaultStream};
  return streams.get(handle);
}

Marker Driver::enqueue(CUstream handle, Stream::Work work) {
  auto [context, stream] = getStream(handle);
  contexts.get(context).enqueue(*stream, std::move(work));
  return stream->mark();
}

Allocation &Driver::allocate(uint64_t size, int device, const void *owner) {
  requireValue(size > 0, "cannot allocate 0 bytes");
  uint64_t left = deviceBytes - memory.countBytes(device);
  if (size > left)
    fail(CUDA_ERROR_OUT_OF_MEMORY, "device ", device, " has ", left,
         " bytes left, not ", size);
  return memory.allocate(size, device, owner);
}

std::vector<CUcontext> &getContextStack() {
  static thread_local std::vector<CUcontext> stack;
  return stack;
}

const Fault &getLastFault() { return lastFault; }

CUresult call(absl::FunctionRef<void(Driver &)> body, bool initializes) {
  // Neither is ever destroyed, as a caller's own destructors may come later.
  static auto *mutex = new std::recursive_mutex;
  static Driver *driver = nullptr;
  static bool isInside = false;
  std::scoped_lock lock(*mutex);
  // Any call may run kernels, whose arithmetic is this thread's.
  std::fenv_t callersMode;
  std::fegetenv(&callersMode);
  std::fesetenv(FE_DFL_ENV);
  absl::Cleanup restore = [&] { std::fesetenv(&callersMode); };
  bool isNested = std::exchange(isInside, true);
  CUresult result = CUDA_SUCCESS;
  try {
    if (isNested)
      fail(CUDA_ERROR_NOT_PERMITTED, "a callback must not call the driver");
    if (!driver && !initializes)
      fail(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called");
    if (!driver)
      driver = new Driver;
    body(*driver);
  } catch (const Fault &fault) {
    result = (lastFault = fault).code;
  } catch (const std::bad_alloc &) {
    lastFault = {CUDA_ERROR_OUT_OF_MEMORY,
                 "the simulator's host is out of memory"};
    result = lastFault.code;
  }
  isInside = isNested;
  return result;
}

} // namespace tercet::sim
