// The simulator, passing for a GPU of compute capability 8.0.

#include <cuda.h>

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute,
                              CUdevice device) {
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 8 : 0;
  return cuDeviceGet(&device, device);
}
