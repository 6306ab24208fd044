// An asynchronous copy touches host memory only when it runs, pinned or not.

#include "backends/hopper/sim/driver/Driver.h"

#include <cstring>

using namespace tercet::sim;

namespace {

/// One end of a copy.
struct End {
  End(CUdeviceptr address) : address(address), isOnDevice(true) {}
  End(const void *pointer)
      : address(reinterpret_cast<uint64_t>(pointer)), isOnDevice(false) {}

  void check(GlobalMemory &memory, size_t size) const {
    Allocation *allocation = memory.find(address);
    if (!isOnDevice)
      requireValue(address != 0 && !(allocation && allocation->device),
                   hex(address), " is not host memory");
    if (isOnDevice || allocation)
      requireValue(allocation &&
                       size <= allocation->address + allocation->size - address,
                   "out of bounds: no allocation has ", size, " bytes at ",
                   hex(address));
  }

  char *locate(GlobalMemory &memory, size_t size) const {
    return isOnDevice ? memory.locate(address, size)
                      : reinterpret_cast<char *>(address);
  }

  uint64_t address;
  bool isOnDevice;
};

std::function<void()>
prepare(GlobalMemory &memory, End to, End from, size_t size,
        const std::shared_ptr<Activity> &activity = nullptr) {
  to.check(memory, size);
  from.check(memory, size);
  requireValue(std::max(to.address, from.address) -
                       std::min(to.address, from.address) >=
                   size,
               "the source and the destination overlap");
  return [=, &memory] {
    char *target = to.locate(memory, size), *source = from.locate(memory, size);
    std::memcpy(target, source, size);
    if (activity)
      for (char *bytes : {source, target})
        activity->add(bytes, size, bytes == target, /*hasWaited=*/true);
  };
}

CUresult copy(End to, End from, size_t size, CUstream stream,
              bool waits = false,
              std::initializer_list<CUcontext> contexts = {}) {
  return call([&](Driver &driver) {
    driver.getStream(stream);
    for (CUcontext context : contexts)
      driver.contexts.get(context).checkHealth();
    if (size == 0)
      return;
    Marker end =
        driver.enqueue(stream, {prepare(driver.memory, to, from, size)});
    if (!waits)
      return;
    end.reach();
    driver.getCurrent().checkHealth();
  });
}

template <typename T>
CUresult fill(CUdeviceptr to, T value, size_t count, CUstream stream) {
  return call([&](Driver &driver) {
    requireValue(to % sizeof(T) == 0, "misaligned: ", hex(to),
                 " is not a multiple of ", sizeof(T));
    requireValue(count <= SIZE_MAX / sizeof(T), "the size overflows");
    if (count == 0)
      return;
    End(to).check(driver.memory, count * sizeof(T));
    driver.enqueue(stream, {[=, &driver] {
                     char *bytes = driver.memory.locate(to, count * sizeof(T));
                     std::fill_n(reinterpret_cast<T *>(bytes), count, value);
                   }});
  });
}

} // namespace

std::function<void()>
tercet::sim::prepareCopy(Driver &driver, const CUDA_MEMCPY3D &copy,
                         const std::shared_ptr<Activity> &activity) {
  auto getEnd = [](CUmemorytype type, CUdeviceptr address, const void *host) {
    requireValue(type == CU_MEMORYTYPE_HOST || type == CU_MEMORYTYPE_DEVICE,
                 "only memory of the host and of a device is modelled");
    return type == CU_MEMORYTYPE_HOST ? End(host) : End(address);
  };
  requireValue(copy.WidthInBytes > 0, "a graph cannot copy 0 bytes");
  if (copy.Height != 1 || copy.Depth != 1 ||
      (copy.srcXInBytes | copy.srcY | copy.srcZ | copy.dstXInBytes | copy.dstY |
       copy.dstZ) != 0)
    fail(CUDA_ERROR_NOT_SUPPORTED, "only a copy of one run is modelled");
  activity->name = absl::StrCat("a copy of ", copy.WidthInBytes, " bytes");
  return prepare(driver.memory,
                 getEnd(copy.dstMemoryType, copy.dstDevice, copy.dstHost),
                 getEnd(copy.srcMemoryType, copy.srcDevice, copy.srcHost),
                 copy.WidthInBytes, activity);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size) {
  return copy(to, from, size, nullptr, /*waits=*/true);
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) {
  return copy(to, from, size, nullptr, /*waits=*/true);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return copy(to, from, size, nullptr);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size,
                           CUstream stream) {
  return copy(to, from, size, stream);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size,
                           CUstream stream) {
  return copy(to, from, size, stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size,
                           CUstream stream) {
  return copy(to, from, size, stream);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext toContext,
                           CUdeviceptr from, CUcontext fromContext, size_t size,
                           CUstream stream) {
  return copy(to, from, size, stream, /*waits=*/false,
              {toContext, fromContext});
}

/// It comes after all work of both contexts, and before any that follows.
CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext toContext, CUdeviceptr from,
                      CUcontext fromContext, size_t size) {
  CUresult result = call([&](Driver &driver) {
    for (CUcontext context : {toContext, fromContext})
      driver.contexts.get(context).finishWork();
  });
  return result != CUDA_SUCCESS ? result
                                : copy(to, from, size, nullptr, /*waits=*/true,
                                       {toContext, fromContext});
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t count) {
  return fill(to, value, count, nullptr);
}

CUresult cuMemsetD32(CUdeviceptr to, unsigned value, size_t count) {
  return fill(to, value, count, nullptr);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count,
                         CUstream stream) {
  return fill(to, value, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count,
                          CUstream stream) {
  return fill(to, value, count, stream);
}
