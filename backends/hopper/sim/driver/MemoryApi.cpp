#include "backends/hopper/sim/driver/Driver.h"

#include <span>

using namespace tercet::sim;

static Allocation &findStart(Driver &driver, uint64_t address,
                             bool isOnDevice) {
  Allocation *allocation = driver.memory.find(address);
  requireValue(allocation && allocation->address == address &&
                   allocation->device.has_value() == isOnDevice,
               "no such allocation starts at ", hex(address));
  return *allocation;
}

/// As on hardware, freeing waits for the context.
static CUresult waitAndFree(uint64_t address, bool isOnDevice) {
  return call([&](Driver &driver) {
    if (address == 0)
      return;
    Context &context = driver.getCurrent();
    context.finishWork();
    driver.memory.free(findStart(driver, address, isOnDevice).address);
    context.checkHealth();
  });
}

CUresult cuMemGetInfo(size_t *left, size_t *total) {
  return call([&](Driver &driver) {
    deref(total) = driver.deviceBytes;
    deref(left) = *total - driver.memory.countBytes(driver.getCurrent().device);
  });
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
  return call([&](Driver &driver) {
    CUdeviceptr &result = deref(address);
    driver.getCurrent().checkHealth();
    result = driver
                 .allocate(size, driver.getCurrent().device,
                           driver.getCurrentHandle())
                 .address;
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return waitAndFree(address, /*isOnDevice=*/true);
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream handle) {
  return call([&](Driver &driver) {
    CUdeviceptr &result = deref(address);
    auto [owner, stream] = driver.getStream(handle);
    Context &context = driver.contexts.get(owner);
    // A pool hands on what the stream is due to free.
    if (size > driver.deviceBytes - driver.memory.countBytes(context.device))
      stream->mark().reach();
    context.checkHealth();
    Allocation &allocation = driver.allocate(size, context.device, owner);
    allocation.isReady = false;
    result = allocation.address;
    driver.enqueue(handle, {[&driver, result] {
                     findStart(driver, result, /*isOnDevice=*/true).isReady =
                         true;
                   }});
  });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return call([&](Driver &driver) {
    findStart(driver, address, /*isOnDevice=*/true);
    driver.enqueue(stream, {[&driver, address] {
                     driver.memory.locate(address, 1);
                     driver.memory.free(address);
                   }});
  });
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device) {
  return call([&](Driver &driver) {
    deref(pool) = reinterpret_cast<CUmemoryPool>(&driver.getDevice(device));
  });
}

/// Freed memory is never used again, so that a stale address shows.
CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute,
                               void *value) {
  return call([&](Driver &driver) {
    requireValue(
        value && std::ranges::any_of(driver.devices,
                                     [&](Device &device) {
                                       return reinterpret_cast<CUmemoryPool>(
                                                  &device) == pool;
                                     }),
        "there is no such pool, or no value");
    if (attribute != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
      fail(CUDA_ERROR_NOT_SUPPORTED, "pool attribute ", attribute,
           " is not modelled");
  });
}

/// Copies reach any device's memory, and kernels need peer access anyway.
CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *map,
                            size_t count) {
  return call([&](Driver &driver) {
    requireValue(pool && map, "an argument is null");
    for (const CUmemAccessDesc &access : std::span(map, count)) {
      requireValue(access.location.type == CU_MEM_LOCATION_TYPE_DEVICE,
                   "access is for a device");
      driver.getDevice(access.location.id);
    }
  });
}

CUresult cuMemHostAlloc(void **pointer, size_t size, unsigned) {
  return call([&](Driver &driver) {
    void *&result = deref(pointer);
    requireValue(size > 0, "cannot allocate 0 bytes");
    if (size > driver.deviceBytes)
      fail(CUDA_ERROR_OUT_OF_MEMORY, "cannot pin ", size, " bytes");
    result = reinterpret_cast<void *>(
        driver.memory.allocate(size, std::nullopt, driver.getCurrentHandle())
            .address);
  });
}

CUresult cuMemAllocHost(void **pointer, size_t size) {
  return cuMemHostAlloc(pointer, size, 0);
}

CUresult cuMemFreeHost(void *pointer) {
  return waitAndFree(reinterpret_cast<uint64_t>(pointer), /*isOnDevice=*/false);
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *pointer,
                                   unsigned flags) {
  return call([&](Driver &driver) {
    Allocation *allocation =
        driver.memory.find(reinterpret_cast<uint64_t>(pointer));
    requireValue(allocation && !allocation->device && flags == 0,
                 "the memory is not pinned");
    deref(address) = reinterpret_cast<uint64_t>(pointer);
  });
}
