// The CUDA driver API, from NVIDIA's library or from the simulator.

#ifndef TERCET_BACKENDS_HOPPER_DRIVER_CUDA_H
#define TERCET_BACKENDS_HOPPER_DRIVER_CUDA_H

#include "backends/hopper/sim/Extensions.h"
#include "runtime/device/DriverLog.h"
#include "runtime/os/Fork.h"

#include "absl/status/statusor.h"

#include <cuda.h>

namespace tercet::hopper {

#define TERCET_CUDA_FUNCTIONS(X)                                               \
  X(addCopyNode, cuGraphAddMemcpyNode)                                         \
  X(addEdges, cuGraphAddDependencies)                                          \
  X(addKernelNode, cuGraphAddKernelNode)                                       \
  X(allocate, cuMemAllocAsync)                                                 \
  X(allocatePinned, cuMemHostAlloc)                                            \
  X(canAccessPeer, cuDeviceCanAccessPeer)                                      \
  X(copy, cuMemcpyDtoDAsync)                                                   \
  X(copyBetweenPeers, cuMemcpyPeerAsync)                                       \
  X(countDevices, cuDeviceGetCount)                                            \
  X(createEvent, cuEventCreate)                                                \
  X(createGraph, cuGraphCreate)                                                \
  X(createStream, cuStreamCreate)                                              \
  X(destroyEvent, cuEventDestroy)                                              \
  X(destroyGraph, cuGraphDestroy)                                              \
  X(destroyInstance, cuGraphExecDestroy)                                       \
  X(destroyStream, cuStreamDestroy)                                            \
  X(download, cuMemcpyDtoHAsync)                                               \
  X(enablePeerAccess, cuCtxEnablePeerAccess)                                   \
  X(encodeTensorMap, cuTensorMapEncodeTiled)                                   \
  X(fill, cuMemsetD8Async)                                                     \
  X(free, cuMemFreeAsync)                                                      \
  X(freePinned, cuMemFreeHost)                                                 \
  X(getDevice, cuDeviceGet)                                                    \
  X(getDeviceAttribute, cuDeviceGetAttribute)                                  \
  X(getDeviceName, cuDeviceGetName)                                            \
  X(getDeviceUuid, cuDeviceGetUuid)                                            \
  X(getDriverVersion, cuDriverGetVersion)                                      \
  X(getFunction, cuModuleGetFunction)                                          \
  X(getPool, cuDeviceGetDefaultMemPool)                                        \
  X(initialize, cuInit)                                                        \
  X(instantiate, cuGraphInstantiateWithFlags)                                  \
  X(launch, cuLaunchKernelEx)                                                  \
  X(launchGraph, cuGraphLaunch)                                                \
  X(loadModule, cuModuleLoadData)                                              \
  X(patchKernelNode, cuGraphExecKernelNodeSetParams)                           \
  X(popContext, cuCtxPopCurrent)                                               \
  X(pushContext, cuCtxPushCurrent)                                             \
  X(queryEvent, cuEventQuery)                                                  \
  X(queryStream, cuStreamQuery)                                                \
  X(recordEvent, cuEventRecord)                                                \
  X(releaseContext, cuDevicePrimaryCtxRelease)                                 \
  X(retainContext, cuDevicePrimaryCtxRetain)                                   \
  X(setFunctionAttribute, cuFuncSetAttribute)                                  \
  X(setNodeAttribute, cuGraphKernelNodeSetAttribute)                           \
  X(setPoolAccess, cuMemPoolSetAccess)                                         \
  X(setPoolAttribute, cuMemPoolSetAttribute)                                   \
  X(synchronize, cuStreamSynchronize)                                          \
  X(synchronizeContext, cuCtxSynchronize)                                      \
  X(synchronizeEvent, cuEventSynchronize)                                      \
  X(unloadModule, cuModuleUnload)                                              \
  X(upload, cuMemcpyHtoDAsync)                                                 \
  X(waitForEvent, cuStreamWaitEvent)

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
      logDriverCall(name);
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
