#include "backends/hopper/sim/driver/Driver.h"

using namespace tercet::sim;

static void destroy(Driver &driver, CUcontext handle) {
  driver.contexts.get(handle).finishWork();
  auto belongs = [&](const auto &entry) {
    return entry.second.context == handle;
  };
  for (const auto &entry : driver.modules.objects)
    if (belongs(entry))
      driver.memory.freeAll(entry.first);
  std::erase_if(driver.modules.objects, belongs);
  std::erase_if(driver.functions.objects, belongs);
  std::erase_if(driver.streams.objects, belongs);
  std::erase_if(driver.events.objects, belongs);
  driver.memory.freeAll(handle);
  driver.contexts.remove(handle);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice ordinal) {
  return call([&](Driver &driver) {
    Device &device = driver.getDevice(ordinal);
    CUcontext &result = deref(context);
    if (device.retains++ == 0)
      device.primary = driver.contexts.add(Context(ordinal));
    result = device.primary;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice ordinal) {
  return call([&](Driver &driver) {
    Device &device = driver.getDevice(ordinal);
    driver.contexts.get(device.primary);
    if (--device.retains == 0)
      destroy(driver, std::exchange(device.primary, nullptr));
  });
}

CUresult cuCtxCreate(CUcontext *context, CUctxCreateParams *, unsigned,
                     CUdevice device) {
  return call([&](Driver &driver) {
    driver.getDevice(device);
    CUcontext &result = deref(context);
    getContextStack().push_back(result = driver.contexts.add(Context(device)));
  });
}

CUresult cuCtxDestroy(CUcontext context) {
  return call([&](Driver &driver) {
    if (driver.getDevice(driver.contexts.get(context).device).primary ==
        context)
      fail(CUDA_ERROR_INVALID_CONTEXT,
           "a primary context is released, not destroyed");
    destroy(driver, context);
    if (auto &stack = getContextStack();
        !stack.empty() && stack.back() == context)
      stack.pop_back();
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return call([&](Driver &driver) {
    driver.contexts.get(context);
    getContextStack().push_back(context);
  });
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  return call([&](Driver &) {
    if (getContextStack().empty())
      fail(CUDA_ERROR_INVALID_CONTEXT, "the thread has no current context");
    if (context)
      *context = getContextStack().back();
    getContextStack().pop_back();
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return call([&](Driver &driver) {
    if (context)
      driver.contexts.get(context);
    if (!getContextStack().empty())
      getContextStack().pop_back();
    if (context)
      getContextStack().push_back(context);
  });
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  return call([&](Driver &) {
    deref(context) =
        getContextStack().empty() ? nullptr : getContextStack().back();
  });
}

CUresult cuCtxGetDevice(CUdevice *device) {
  return call(
      [&](Driver &driver) { deref(device) = driver.getCurrent().device; });
}

CUresult cuCtxSynchronize() {
  return call([&](Driver &driver) {
    driver.getCurrent().finishWork();
    driver.getCurrent().checkHealth();
  });
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  return call([&](Driver &driver) {
    requireValue(flags == 0, "the flags must be 0");
    Context &context = driver.getCurrent();
    int device = driver.contexts.get(peer).device;
    if (device == context.device)
      fail(CUDA_ERROR_INVALID_DEVICE, "a device is no peer of itself");
    if (context.peers >> device & 1)
      fail(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, "access is already enabled");
    context.peers |= uint64_t{1} << device;
  });
}

CUresult cuCtxDisablePeerAccess(CUcontext peer) {
  return call([&](Driver &driver) {
    Context &context = driver.getCurrent();
    int device = driver.contexts.get(peer).device;
    if (device == context.device || !(context.peers >> device & 1))
      fail(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, "access is not enabled");
    context.peers &= ~(uint64_t{1} << device);
  });
}
