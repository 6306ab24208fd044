#ifndef TERCET_RUNTIME_DEVICE_DRIVERLOG_H
#define TERCET_RUNTIME_DEVICE_DRIVERLOG_H

#include <cstdio>
#include <cstdlib>

namespace tercet {

/// Prints the name of a function of a GPU's driver that is about to be called,
/// if `TERCET_LOG_DRIVER_CALLS` is set.
inline void logDriverCall(const char *function) {
  static const bool isAsked = std::getenv("TERCET_LOG_DRIVER_CALLS");
  if (isAsked)
    std::fprintf(stderr, "driver: %s\n", function);
}

} // namespace tercet

#endif // TERCET_RUNTIME_DEVICE_DRIVERLOG_H
