#ifndef TERCET_CLI_COMMANDS_BENCH_BREAKDOWN_H
#define TERCET_CLI_COMMANDS_BENCH_BREAKDOWN_H

#include "backends/cpu/driver/Limits.h"
#include "cli/commands/Json.h"
#include "cli/commands/LaunchFacts.h"

namespace tercet::cli {

/// One site's part in an average call. Its flops and bytes are for the call
/// too.
struct LayerShare : LaunchFacts {
  double launches = 0;
  double seconds = 0;
};

/// One kernel's, over all its sites.
struct KernelShare {
  size_t ordinal = 0;
  std::string name;
  double launches = 0;
  double seconds = 0;
};

/// Where the time of an average call goes.
struct Breakdown {
  /// `profile` is of `calls` calls, which took `meanSeconds` each, and `trace`
  /// is of one more. `session` is null for the reference, which has no kernels.
  Breakdown(const Session *session, Profile profile, size_t calls,
            double meanSeconds, Trace trace);

  /// Null unless they were measured for the device that ran it.
  const cpu::Limits *getLimits(const LayerShare &layer) const {
    return limits && layer.target == "cpu" ? &*limits : nullptr;
  }
  std::string toText() const;
  void addTo(Json &json) const;

  /// Its counts are for one call.
  Profile profile;
  double meanSeconds;
  Trace trace;
  /// Both have the costliest first.
  std::vector<LayerShare> layers;
  std::vector<KernelShare> kernels;
  /// Of one CPU device.
  std::optional<cpu::Limits> limits;
};

std::string formatTime(double seconds);

/// In billions for each second, with its share of `limit` unless that is 0.
std::string formatRate(double amount, double seconds, double limit);

} // namespace tercet::cli

#endif // TERCET_CLI_COMMANDS_BENCH_BREAKDOWN_H
