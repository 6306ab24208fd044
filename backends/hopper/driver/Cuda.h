// The CUDA driver API, from NVIDIA's library or from the simulator.

#ifndef TERCET_BACKENDS_HOPPER_DRIVER_CUDA_H
#define TERCET_BACKENDS_HOPPER_DRIVER_CUDA_H

#include "backends/hopper/sim/Extensions.h"
#include "runtime/os/Fork.h"

#include "absl/status/statusor.h"

#include <cuda.h>

namespace tercet::hopper {

#define TERCET_CUDA_FUNCTIONS(X)                                               \
  X(allocate, cuMemAllocAsync)                                                 \
  X(copy, cuMemcpyDtoDAsync)                                                   \
  X(copyBetweenPeers, cuMemcpyPeerAsync)                                       \
  X(countDevices, cuDeviceGetCount)                                            \
  X(createEvent, cuEventCreate)                                                \
  X(createStream, cuStreamCreate)                                              \
  X(destroyEvent, cuEventDestroy)                                              \
  X(destroyStream, cuStreamDestroy)                                            \
  X(download, cuMemcpyDtoHAsync)                                               \
  X(encodeTensorMap, cuTensorMapEncodeTiled)                                   \
  X(fill, cuMemsetD8Async)                                                     \
  X(free, cuMemFreeAsync)                                                      \
  X(getDevice, cuDeviceGet)                                                    \
  X(getDeviceAttribute, cuDeviceGetAttribute)                                  \
  X(getDeviceName, cuDeviceGetName)                                            \
  X(getDriverVersion, cuDriverGetVersion)                                      \
  X(getFunction, cuModuleGetFunction)                                          \
  X(getPool, cuDeviceGetDefaultMemPool)                                        \
  X(initialize, cuInit)                                                        \
  X(launch, cuLaunchKernelEx)                                                  \
  X(loadModule, cuModuleLoadData)                                              \
  X(popContext, cuCtxPopCurrent)                                               \
  X(pushContext, cuCtxPushCurrent)                                             \
  X(queryEvent, cuEventQuery)                                                  \
  X(recordEvent, cuEventRecord)                                                \
  X(releaseContext, cuDevicePrimaryCtxRelease)                                 \
  X(retainContext, cuDevicePrimaryCtxRetain)                                   \
  X(setFunctionAttribute, cuFuncSetAttribute)                                  \
  X(setPoolAttribute, cuMemPoolSetAttribute)                                   \
  X(synchronize, cuStreamSynchronize)                                          \
  X(unloadModule, cuModuleUnload)                                              \
  X(upload, cuMemcpyHtoDAsync)

class Cuda {
public:
  /// A function that gives a status, so that no result goes unchecked.
  template <typename Signature>
  struct Function;
  template <typename... Parameters>
  struct Function<CUresult(Parameters...)> {
    absl::Status operator()(Parameters... arguments) const {
      if (cuda->fork.hasForked())
        return cuda->fork.check("CUDA");
      CUresult result = address(arguments...);
      return result == CUDA_SUCCESS ? absl::OkStatus()
                                    : cuda->explain(result, name);
    }

    const Cuda *cuda = nullptr;
    const char *name = nullptr;
    CUresult (*address)(Parameters...) = nullptr;
  };

  /// Opens and initialises a library, which then stays loaded.
  static absl::StatusOr<const Cuda *> open(const char *library,
                                           bool isSimulator);

#define TERCET_DECLARE(member, symbol) Function<decltype(symbol)> member;
  TERCET_CUDA_FUNCTIONS(TERCET_DECLARE)
#undef TERCET_DECLARE
  /// Null unless this is the simulator.
  decltype(&tercetSimAbandonLaunchesIf) abandonLaunchesIf = nullptr;

  os::ForkDetector fork;

private:
  absl::Status explain(CUresult result, const char *function) const;

  decltype(&cuGetErrorString) getErrorString = nullptr;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_DRIVER_CUDA_H
