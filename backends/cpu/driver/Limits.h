#ifndef TERCET_BACKENDS_CPU_DRIVER_LIMITS_H
#define TERCET_BACKENDS_CPU_DRIVER_LIMITS_H

#include "absl/status/statusor.h"

#include <chrono>

namespace tercet::cpu {

/// What no kernel can beat on this machine.
struct Limits {
  /// Of f32 multiplications and additions.
  double flopsPerSecond = 0;
  /// Of reading memory that is not in any cache.
  double bytesPerSecond = 0;
};

/// Tries each for about `duration`, and gives the best rate that it saw, since
/// noise only ever lowers one.
absl::StatusOr<Limits> measureLimits(int threads,
                                     std::chrono::milliseconds duration);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_DRIVER_LIMITS_H
