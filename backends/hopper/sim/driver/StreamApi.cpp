// Streams and events.

#include "backends/hopper/sim/driver/Driver.h"

using namespace tercet::sim;

static void checkHealth(const Marker &marker) {
  if (marker.stream && *marker.stream->failure)
    throw **marker.stream->failure;
}

static void synchronize(const Marker &marker) {
  marker.reach();
  checkHealth(marker);
}

/// Asking does a little of the work, so that a loop of queries ends.
static void query(const Marker &marker) {
  checkHealth(marker);
  if (marker.isReached())
    return;
  if (marker.stream->runNext() == Readiness::Stuck)
    marker.reach();
  fail(CUDA_ERROR_NOT_READY, "the work is not done");
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  return call([&](Driver &driver) {
    requireValue(flags <= CU_STREAM_NON_BLOCKING, "unknown flags");
    CUstream &result = deref(stream);
    result = driver.streams.add(
        {driver.getCurrentHandle(),
         driver.getCurrent().addStream(flags == CU_STREAM_DEFAULT)});
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  return call([&](Driver &driver) { driver.streams.remove(stream); });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return call([&](Driver &driver) { synchronize(driver.enqueue(stream, {})); });
}

CUresult cuStreamQuery(CUstream stream) {
  return call(
      [&](Driver &driver) { query(driver.getStream(stream).stream->mark()); });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return call([&](Driver &driver) {
    requireValue(flags == 0, "the flags must be 0");
    driver.enqueue(stream, {.after = {driver.events.get(event).marker}});
  });
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data) {
  return call([&](Driver &driver) {
    requireValue(function, "the function is null");
    driver.enqueue(stream, {[=] { function(data); }});
  });
}

CUresult cuEventCreate(CUevent *event, unsigned) {
  return call([&](Driver &driver) {
    CUevent &result = deref(event);
    result = driver.events.add({driver.getCurrentHandle()});
  });
}

CUresult cuEventDestroy(CUevent event) {
  return call([&](Driver &driver) { driver.events.remove(event); });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return call([&](Driver &driver) {
    EventEntry &entry = driver.events.get(event);
    if (entry.context != driver.getStream(stream).context)
      fail(CUDA_ERROR_INVALID_HANDLE,
           "the event and the stream are of different contexts");
    entry.marker = driver.enqueue(stream, {});
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return call(
      [&](Driver &driver) { synchronize(driver.events.get(event).marker); });
}

CUresult cuEventQuery(CUevent event) {
  return call([&](Driver &driver) { query(driver.events.get(event).marker); });
}

CUresult cuEventElapsedTime(float *, CUevent, CUevent) {
  return call([](Driver &) {
    fail(CUDA_ERROR_NOT_SUPPORTED, "the simulator models no time");
  });
}
