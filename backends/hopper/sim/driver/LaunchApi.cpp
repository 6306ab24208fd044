#include "backends/hopper/sim/driver/CounterLog.h"
#include "backends/hopper/sim/driver/Driver.h"

#include <cstring>
#include <span>

using namespace tercet::sim;

static thread_local TercetSimCondition *abandonIf = nullptr;
static thread_local const void *abandonData = nullptr;

static std::vector<char> copyParameters(const Kernel &kernel, void **pointers,
                                        void **extra) {
  requireValue(!pointers || !extra, "parameters are given in both ways");
  std::vector<char> bytes(kernel.parameterBytes);
  if (pointers || (!extra && bytes.empty())) {
    for (auto [offset, size] : kernel.parameters)
      std::memcpy(&bytes[offset], &deref(static_cast<char *>(*pointers++)),
                  size);
    return bytes;
  }
  std::map<void *, void *> options;
  for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2)
    options[extra[0]] = extra[1];
  auto *size = static_cast<size_t *>(options[CU_LAUNCH_PARAM_BUFFER_SIZE]);
  auto *buffer = static_cast<char *>(options[CU_LAUNCH_PARAM_BUFFER_POINTER]);
  requireValue(buffer && size && *size >= bytes.size(), kernel.name, " takes ",
               bytes.size(), " bytes of parameters");
  std::copy_n(buffer, bytes.size(), bytes.begin());
  return bytes;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *configuration,
                          CUfunction handle, void **parameters, void **extra) {
  return call([&](Driver &driver) {
    const CUlaunchConfig &given = deref(configuration);
    const Function &function = driver.functions.get(handle);
    const Kernel &kernel = *function.kernel;
    if (function.context != driver.getStream(given.hStream).context)
      fail(CUDA_ERROR_INVALID_HANDLE,
           "the function and the stream are of different contexts");
    Launch launch{.kernel = kernel,
                  .memory = driver.memory,
                  .random = driver.random,
                  .grid = {given.gridDimX, given.gridDimY, given.gridDimZ},
                  .block = {given.blockDimX, given.blockDimY, given.blockDimZ},
                  .cluster = kernel.requiredCluster.value_or(Dim3{1, 1, 1}),
                  .isClusterExplicit = kernel.requiredCluster.has_value(),
                  .dynamicSharedBytes = given.sharedMemBytes,
                  .parameters = copyParameters(kernel, parameters, extra),
                  .devices = driver.contexts.get(function.context).peers,
                  .multiprocessors = driver.multiprocessors,
                  .abandonIf = abandonIf,
                  .abandonData = abandonData};
    requireValue(given.attrs || given.numAttrs == 0, "the attributes are null");
    for (const CUlaunchAttribute &attribute :
         std::span(given.attrs, given.numAttrs))
      if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
        auto [x, y, z] = attribute.value.clusterDim;
        launch.cluster = {x, y, z};
        launch.isClusterExplicit = true;
      } else if (attribute.id != CU_LAUNCH_ATTRIBUTE_IGNORE &&
                 attribute.id !=
                     CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
                 attribute.id !=
                     CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE) {
        fail(CUDA_ERROR_NOT_SUPPORTED, "launch attribute ", attribute.id,
             " is not modelled");
      }
    launch.check(function.maxDynamicShared, function.allowsLargeCluster);
    driver.enqueue(given.hStream,
                   {[&driver, launch, kernel = function.kernel]() mutable {
                     launch.run();
                     if (const char *path = std::getenv("TERCET_SIM_COUNTERS"))
                       logCounters(path, kernel->name, launch.counters);
                     if (driver.observer)
                       driver.observer(kernel->name.c_str(), &launch.counters,
                                       driver.observerData);
                   }});
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY,
                        unsigned gridZ, unsigned blockX, unsigned blockY,
                        unsigned blockZ, unsigned sharedBytes, CUstream stream,
                        void **parameters, void **extra) {
  CUlaunchConfig configuration{gridX,  gridY,  gridZ,       blockX,
                               blockY, blockZ, sharedBytes, stream};
  return cuLaunchKernelEx(&configuration, function, parameters, extra);
}

void tercetSimObserveLaunches(TercetSimObserver *observer, void *data) {
  call(
      [&](Driver &driver) {
        driver.observer = observer;
        driver.observerData = data;
      },
      /*initializes=*/true);
}

void tercetSimAbandonLaunchesIf(TercetSimCondition *condition,
                                const void *data) {
  abandonIf = condition;
  abandonData = data;
}

void tercetSimSetSeed(uint64_t seed) {
  call([&](Driver &driver) { driver.random.seed(seed); }, /*initializes=*/true);
}
