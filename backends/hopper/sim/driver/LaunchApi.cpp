#include "backends/hopper/sim/driver/CounterLog.h"
#include "backends/hopper/sim/driver/Driver.h"

#include <cstring>
#include <span>

using namespace tercet::sim;

static thread_local TercetSimCondition *abandonIf = nullptr;
static thread_local const void *abandonData = nullptr;

static std::vector<char> gatherParameters(const Kernel &kernel, void **pointers,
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

/// Whether it surely waits for the last launch before it uses any memory.
static bool waitsFirst(const Kernel &kernel) {
  for (const Instruction &instruction : kernel.code) {
    std::string_view opcode = instruction.opcode;
    if (opcode == "griddepcontrol.wait")
      return !instruction.guard;
    if (!opcode.starts_with("ld.param") && !opcode.starts_with("mov.") &&
        !opcode.starts_with("cvta.") && !opcode.starts_with("add."))
      return false;
  }
  return false;
}

void KernelCall::copyParameters(Driver &driver, void **pointers, void **extra) {
  parameters =
      gatherParameters(*driver.functions.get(function).kernel, pointers, extra);
}

std::function<void()>
KernelCall::prepare(Driver &driver, const std::shared_ptr<Activity> &activity,
                    const std::shared_ptr<Activity> &last) const {
  const Function &found = driver.functions.get(function);
  const Kernel &kernel = *found.kernel;
  Launch launch{.kernel = kernel,
                .memory = driver.memory,
                .random = driver.random,
                .grid = grid,
                .block = block,
                .cluster = cluster.value_or(
                    kernel.requiredCluster.value_or(Dim3{1, 1, 1})),
                .isClusterExplicit = cluster || kernel.requiredCluster,
                .dynamicSharedBytes = sharedBytes,
                .parameters = parameters,
                .devices = driver.contexts.get(found.context).peers,
                .multiprocessors = driver.multiprocessors,
                .abandonIf = abandonIf,
                .abandonData = abandonData,
                .activity = activity};
  launch.check(found.maxDynamicShared, found.allowsLargeCluster);
  activity->name = kernel.name;
  if (last && !waitsFirst(kernel))
    activity->startDuring(last);
  return
      [&driver, launch, held = found.kernel, isEarly = startsEarly]() mutable {
        const char *path = std::getenv("TERCET_SIM_COUNTERS");
        if (path)
          launch.fetchedBytes = 0;
        launch.run();
        if (path)
          logCounters(path, launch, isEarly);
        if (driver.observer)
          driver.observer(held->name.c_str(), &launch.counters,
                          driver.observerData);
      };
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *configuration,
                          CUfunction handle, void **parameters, void **extra) {
  return call([&](Driver &driver) {
    const CUlaunchConfig &given = deref(configuration);
    auto [context, stream] = driver.getStream(given.hStream);
    if (driver.functions.get(handle).context != context)
      fail(CUDA_ERROR_INVALID_HANDLE,
           "the function and the stream are of different contexts");
    KernelCall asked{handle,
                     {given.gridDimX, given.gridDimY, given.gridDimZ},
                     {given.blockDimX, given.blockDimY, given.blockDimZ},
                     given.sharedMemBytes};
    asked.copyParameters(driver, parameters, extra);
    requireValue(given.attrs || given.numAttrs == 0, "the attributes are null");
    for (const auto &[id, padding, value] :
         std::span(given.attrs, given.numAttrs))
      if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
        asked.cluster = {value.clusterDim.x, value.clusterDim.y,
                         value.clusterDim.z};
      else if (id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
        asked.startsEarly = value.programmaticStreamSerializationAllowed;
      else if (id != CU_LAUNCH_ATTRIBUTE_IGNORE &&
               id != CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE)
        fail(CUDA_ERROR_NOT_SUPPORTED, "launch attribute ", id,
             " is not modelled");
    auto activity = std::make_shared<Activity>();
    driver.enqueue(given.hStream,
                   {.run = asked.prepare(
                        driver, activity,
                        asked.startsEarly ? stream->findLastLaunch() : nullptr),
                    .activity = activity});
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
