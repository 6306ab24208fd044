#include "backends/hopper/sim/driver/Driver.h"

#include <bit>
#include <unistd.h>

using namespace tercet::sim;

CUresult cuInit(unsigned flags) {
  return call(
      [&](Driver &) { requireValue(flags == 0, "the flags must be 0"); },
      /*initializes=*/true);
}

CUresult cuDriverGetVersion(int *version) {
  if (!version)
    return CUDA_ERROR_INVALID_VALUE;
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  return call([&](Driver &driver) {
    deref(count) = static_cast<int>(driver.devices.size());
  });
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return call([&](Driver &driver) {
    driver.getDevice(ordinal);
    deref(device) = ordinal;
  });
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  return call([&](Driver &driver) {
    driver.getDevice(device);
    requireValue(name && size > 0, "there is no room for the name");
    name[std::string_view("Tercet Hopper simulator").copy(name, size - 1)] =
        '\0';
  });
}

/// Each process has GPUs of its own.
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
  return call([&](Driver &driver) {
    driver.getDevice(device);
    deref(uuid) =
        std::bit_cast<CUuuid>(std::array<int64_t, 2>{getpid(), device});
  });
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
  return call([&](Driver &driver) {
    driver.getDevice(device);
    deref(bytes) = driver.deviceBytes;
  });
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute,
                              CUdevice device) {
  static const std::map<CUdevice_attribute, uint32_t> kValues = {
      {CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, 1},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 50 << 20},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, kMaxBlock[0]},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, kMaxBlock[1]},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, kMaxBlock[2]},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, kMaxGrid[0]},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, kMaxGrid[1]},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, kMaxGrid[2]},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, kRegistersPerBlock},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, kDefaultShared},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, kMaxShared},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
       kMaxShared + kReservedShared},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kMaxThreads},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2 * kMaxThreads},
      {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 1},
      {CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, kReservedShared},
      {CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED, 1},
      {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
      {CU_DEVICE_ATTRIBUTE_WARP_SIZE, kLanes},
  };
  return call([&](Driver &driver) {
    driver.getDevice(device);
    if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
      deref(value) = static_cast<int>(driver.multiprocessors);
    else if (kValues.contains(attribute))
      deref(value) = static_cast<int>(kValues.at(attribute));
    else
      fail(CUDA_ERROR_NOT_SUPPORTED, "device attribute ", attribute,
           " is not modelled");
  });
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
  return call([&](Driver &driver) {
    deref(can) = &driver.getDevice(device) != &driver.getDevice(peer);
  });
}
