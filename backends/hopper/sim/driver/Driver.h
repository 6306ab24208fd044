// The state behind the driver API, which one lock guards.

#ifndef TERCET_BACKENDS_HOPPER_SIM_DRIVER_DRIVER_H
#define TERCET_BACKENDS_HOPPER_SIM_DRIVER_DRIVER_H

#include "backends/hopper/sim/driver/Context.h"
#include "backends/hopper/sim/driver/Graph.h"

#include "absl/functional/function_ref.h"

namespace tercet::sim {

uintptr_t makeHandle();

/// No handle is given out twice, so a stale one is always noticed.
template <typename Handle, typename T>
class Registry {
public:
  Registry(const char *kind, CUresult code) : kind(kind), code(code) {}

  Handle add(T object) {
    auto handle = reinterpret_cast<Handle>(makeHandle());
    objects.emplace(handle, std::move(object));
    return handle;
  }
  T &get(Handle handle) {
    auto found = objects.find(handle);
    if (found == objects.end())
      fail(code, "there is no such ", kind);
    return found->second;
  }
  void remove(Handle handle) {
    get(handle);
    objects.erase(handle);
  }

  std::map<Handle, T> objects;

private:
  const char *kind;
  CUresult code;
};

struct StreamEntry {
  CUcontext context;
  std::shared_ptr<Stream> stream;
};

struct EventEntry {
  CUcontext context;
  Marker marker;
};

struct Module {
  CUcontext context;
  std::map<std::string, CUfunction, std::less<>> functions;
  /// The address and the size of each variable.
  std::map<std::string, std::pair<uint64_t, uint64_t>, std::less<>> globals;
};

struct Function {
  CUcontext context;
  std::shared_ptr<const Kernel> kernel;
  uint32_t maxDynamicShared;
  bool allowsLargeCluster = false;
};

struct Device {
  CUcontext primary = nullptr;
  int retains = 0;
};

struct Driver {
  /// Reads its settings from the environment.
  Driver();

  Device &getDevice(CUdevice ordinal);
  CUcontext getCurrentHandle();
  Context &getCurrent() { return contexts.get(getCurrentHandle()); }
  /// Null and `CU_STREAM_LEGACY` are the current context's default stream.
  StreamEntry getStream(CUstream handle);
  /// Gives the end of that work.
  Marker enqueue(CUstream handle, Stream::Work work);
  /// Throws if the device has no room.
  Allocation &allocate(uint64_t size, int device, const void *owner);

  std::vector<Device> devices;
  uint64_t deviceBytes;
  uint32_t multiprocessors;
  GlobalMemory memory;
  std::mt19937_64 random;

  Registry<CUcontext, Context> contexts{"context", CUDA_ERROR_INVALID_CONTEXT};
  Registry<CUstream, StreamEntry> streams{"stream", CUDA_ERROR_INVALID_HANDLE};
  Registry<CUevent, EventEntry> events{"event", CUDA_ERROR_INVALID_HANDLE};
  Registry<CUmodule, Module> modules{"module", CUDA_ERROR_INVALID_HANDLE};
  Registry<CUfunction, Function> functions{"function",
                                           CUDA_ERROR_INVALID_HANDLE};
  Registry<CUgraph, Graph> graphs{"graph", CUDA_ERROR_INVALID_VALUE};
  Registry<CUgraphExec, Graph> instances{"instance of a graph",
                                         CUDA_ERROR_INVALID_VALUE};

  TercetSimObserver *observer = nullptr;
  void *observerData = nullptr;
};

/// This thread's; the last is current.
std::vector<CUcontext> &getContextStack();

/// Runs the body of an API function. Its `Fault` gives the result.
CUresult call(absl::FunctionRef<void(Driver &)> body, bool initializes = false);
/// That of this thread's last call to fail.
const Fault &getLastFault();

template <typename... Parts>
void requireValue(bool holds, const Parts &...parts) {
  if (!holds)
    fail(CUDA_ERROR_INVALID_VALUE, parts...);
}

template <typename T>
T &deref(T *pointer) {
  requireValue(pointer, "an argument is null");
  return *pointer;
}

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_DRIVER_DRIVER_H
