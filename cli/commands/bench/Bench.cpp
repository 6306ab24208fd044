#include "cli/commands/Commands.h"
#include "cli/commands/TraceFile.h"
#include "cli/commands/bench/Breakdown.h"
#include "cli/commands/bench/Caller.h"
#include "cli/commands/bench/ReportPage.h"
#include "reference/check/HostCall.h"
#include "runtime/error/Printable.h"
#include "runtime/os/AtomicFile.h"
#include "runtime/os/AvailableCpus.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

#include <algorithm>
#include <chrono>
#include <numeric>

namespace tercet::cli {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

namespace {

struct Timing {
  /// Of each call, in rising order.
  std::vector<double> seconds;
  Profile profile;

  double getMedian() const {
    return std::midpoint(seconds[(seconds.size() - 1) / 2],
                         seconds[seconds.size() / 2]);
  }
  double getMean() const {
    return std::reduce(seconds.begin(), seconds.end()) /
           static_cast<double>(seconds.size());
  }
};

} // namespace

/// The seconds that one call took.
static absl::StatusOr<double> timeCall(const Subject &subject,
                                       Profile *profile) {
  ABSL_RETURN_IF_ERROR(subject.prepare());
  Clock::time_point start = Clock::now();
  ABSL_RETURN_IF_ERROR(subject.call(profile, nullptr));
  return Seconds(Clock::now() - start).count();
}

static absl::StatusOr<Timing> measure(const Subject &subject,
                                      const BenchOptions &options) {
  // The first call touches the weights and the second settles the pools.
  constexpr int kWarmUpCalls = 2;
  constexpr int64_t kMinCalls = 5, kMaxCalls = 1'000'000;
  for (int i = 0; i < kWarmUpCalls; ++i)
    ABSL_RETURN_IF_ERROR(timeCall(subject, nullptr).status());

  Timing timing;
  Clock::time_point start = Clock::now();
  while (std::ssize(timing.seconds) < options.calls.value_or(kMinCalls) ||
         (!options.calls && std::ssize(timing.seconds) < kMaxCalls &&
          Clock::now() - start < Seconds(options.seconds))) {
    ABSL_ASSIGN_OR_RETURN(
        timing.seconds.emplace_back(),
        timeCall(subject, options.profile ? &timing.profile : nullptr));
  }
  std::ranges::sort(timing.seconds);

  return timing;
}

/// Those of one of the session's CPU devices, if it has any.
static std::optional<cpu::Limits> measureLimits(const Session &session,
                                                int threads) {
  int count = 0;
  for (size_t i = 0; i < session.getProgram().artifact.contents.countDevices();
       ++i)
    count += session.getExecutable(i).target == "cpu";
  if (count == 0)
    return std::nullopt;
  absl::StatusOr<cpu::Limits> limits = cpu::measureLimits(
      threads != 0 ? threads : std::max(1, os::countAvailableCpus() / count),
      std::chrono::milliseconds(100));
  return limits.ok() ? std::optional(*limits) : std::nullopt;
}

static absl::Status printTiming(const Subject &subject, const Timing &timing,
                                const Breakdown *breakdown, bool isJson) {
  if (isJson) {
    Json json = {{"device", subject.options.devices},
                 {"device_description", subject.description},
                 {"calls", timing.seconds.size()},
                 {"median_seconds", timing.getMedian()},
                 {"mean_seconds", timing.getMean()},
                 {"min_seconds", timing.seconds.front()},
                 {"max_seconds", timing.seconds.back()}};
    if (!subject.sizes.empty())
      json["sizes"] = subject.sizes;
    if (breakdown)
      breakdown->addTo(json);
    return printJson(json);
  }
  std::string text = absl::StrFormat(
      "device  %s (%s)\nmedian  %s over %d calls (min %s, max %s)\n",
      printable(subject.options.devices), subject.description,
      formatTime(timing.getMedian()), timing.seconds.size(),
      formatTime(timing.seconds.front()), formatTime(timing.seconds.back()));
  if (!subject.sizes.empty())
    absl::StrAppend(
        &text, "sizes   ",
        printable(absl::StrJoin(subject.sizes, ", ", absl::PairFormatter("="))),
        "; --dim chooses others\n");
  return print(breakdown ? text + breakdown->toText() : text);
}

absl::Status timeCalls(const Subject &subject, const BenchOptions &options) {
  ABSL_ASSIGN_OR_RETURN(Timing timing, measure(subject, options));
  const WorkloadOptions &workload = subject.options;
  Trace trace;
  if (subject.session && (options.profile || !workload.trace.empty())) {
    ABSL_RETURN_IF_ERROR(subject.prepare());
    ABSL_RETURN_IF_ERROR(subject.call(nullptr, &trace));
  }
  std::optional<Breakdown> breakdown;
  if (options.profile) {
    breakdown.emplace(subject.session, timing.profile, timing.seconds.size(),
                      timing.getMean(), trace);
    if (subject.session)
      breakdown->limits =
          measureLimits(*subject.session, workload.device.threads);
  }
  ABSL_RETURN_IF_ERROR(printTiming(
      subject, timing, breakdown ? &*breakdown : nullptr, options.json));
  if (!workload.trace.empty())
    ABSL_RETURN_IF_ERROR(writeTrace(*subject.session, trace, workload.trace));
  if (options.report.empty())
    return absl::OkStatus();
  return os::AtomicFile::write(options.report,
                               makeReportPage(subject, *breakdown));
}

absl::Status bench(const WorkloadOptions &workload,
                   const BenchOptions &options) {
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Session> session,
                        openSession(workload));
  const Program &program = session->getProgram();
  ABSL_ASSIGN_OR_RETURN(Inputs files,
                        Inputs::readSome(program.signature, workload));
  std::vector<Tensor *> given = getAddresses(files.tensors);
  ABSL_ASSIGN_OR_RETURN(check::FullInputs inputs,
                        check::FullInputs::findSmallest(
                            {program.signature, given, workload.dimensions},
                            [&](std::span<Tensor *const> tried) {
                              return check::HostCall(*session, tried).rate();
                            }));
  Caller caller(*session, inputs.addresses);
  std::string description = session->getDevice(0)->describe();
  for (size_t i = 1; i < program.artifact.contents.countDevices(); ++i)
    description += "; " + session->getDevice(i)->describe();
  return timeCalls({.options = workload,
                    .description = description,
                    .prepare = std::bind_front(&Caller::prepare, &caller),
                    .call = std::bind_front(&Caller::call, &caller),
                    .session = session.get(),
                    .sizes = inputs.defaults},
                   options);
}

} // namespace tercet::cli
