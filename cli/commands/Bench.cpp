#include "cli/commands/Commands.h"
#include "cli/commands/Json.h"
#include "cli/commands/TraceFile.h"
#include "runtime/error/Printable.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"

#include <algorithm>
#include <chrono>
#include <numeric>

namespace tercet::cli {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

namespace {

/// Makes calls whose inputs are already on the device.
class Caller {
public:
  explicit Caller(Workload &workload)
      : workload(workload), inputs(workload.inputs.tensors.size()),
        inputAddresses(getAddresses(inputs)),
        outputAddresses(getAddresses(workload.outputs)) {}

  absl::Status prepare() {
    for (size_t i = 0; i < inputs.size(); ++i)
      if (!inputs[i].hasValue())
        ABSL_RETURN_IF_ERROR(supply(i));
    return absl::OkStatus();
  }

  absl::Status call(Profile *profile, Trace *trace = nullptr) {
    return workload.session->call(inputAddresses, outputAddresses, profile,
                                  trace);
  }

private:
  /// A call uses up its donated inputs. A small one, such as a position, gets
  /// its first value back. Copying a large one, such as a cache, would empty
  /// the CPU's caches, so it is fed from its output as in a decoding loop.
  absl::Status supply(size_t position) {
    constexpr size_t kLarge = size_t{1} << 20;
    const Tensor &original = workload.inputs.tensors[position];
    const Signature &signature = workload.session->getProgram().signature;
    if (std::optional<int64_t> to = signature.getInputs()[position].donatedTo) {
      Tensor &output = workload.outputs[*to];
      if (output.getContents().size >= kLarge &&
          &output.getType() == &original.getType() &&
          std::ranges::equal(output.getShape(), original.getShape())) {
        inputs[position] = std::move(output);
        return absl::OkStatus();
      }
    }
    ABSL_ASSIGN_OR_RETURN(
        inputs[position],
        original.copyTo(workload.session->getInputDevice(position)));
    return absl::OkStatus();
  }

  Workload &workload;
  std::vector<Tensor> inputs;
  std::vector<Tensor *> inputAddresses;
  std::vector<Tensor *> outputAddresses;
};

/// One kernel's part in an average call.
struct KernelShare {
  size_t ordinal;
  std::string name;
  double launches;
  double seconds;
};

struct Report {
  std::string device;
  /// Of each call, in rising order.
  std::vector<double> seconds;
  /// The costliest first.
  std::vector<KernelShare> kernels;
  Profile profile;

  /// Of a count in `profile`, which is the same in every call.
  size_t perCall(size_t total) const { return total / seconds.size(); }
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
  ABSL_RETURN_IF_ERROR(subject.call(profile));
  return Seconds(Clock::now() - start).count();
}

static absl::StatusOr<Report> measure(const Subject &subject,
                                      const BenchOptions &options) {
  // The first call touches the weights and the second settles the pools.
  constexpr int kWarmUpCalls = 2;
  constexpr int64_t kMinCalls = 5, kMaxCalls = 1'000'000;
  for (int i = 0; i < kWarmUpCalls; ++i)
    ABSL_RETURN_IF_ERROR(timeCall(subject, nullptr).status());

  Report report{subject.description};
  Clock::time_point start = Clock::now();
  while (std::ssize(report.seconds) < options.calls.value_or(kMinCalls) ||
         (!options.calls && std::ssize(report.seconds) < kMaxCalls &&
          Clock::now() - start < Seconds(options.seconds))) {
    ABSL_ASSIGN_OR_RETURN(
        report.seconds.emplace_back(),
        timeCall(subject, options.profile ? &report.profile : nullptr));
  }
  std::ranges::sort(report.seconds);

  auto calls = static_cast<double>(report.seconds.size());
  const std::vector<KernelTime> &times = report.profile.kernels;
  for (size_t i = 0; i < times.size(); ++i)
    if (times[i].launches != 0)
      report.kernels.push_back({i, subject.kernelNames[i],
                                static_cast<double>(times[i].launches) / calls,
                                Seconds(times[i].total).count() / calls});
  std::ranges::stable_sort(report.kernels, std::greater(),
                           &KernelShare::seconds);
  return report;
}

static std::string formatTime(double seconds) {
  if (seconds >= 1)
    return absl::StrFormat("%.3f s", seconds);
  return seconds >= 1e-3 ? absl::StrFormat("%.3f ms", seconds * 1e3)
                         : absl::StrFormat("%.3f us", seconds * 1e6);
}

static std::string toText(const Report &report, const std::string &devices,
                          bool withProfile) {
  std::string text = absl::StrFormat(
      "device  %s (%s)\nmedian  %s over %d calls (min %s, max %s)\n",
      printable(devices), report.device, formatTime(report.getMedian()),
      report.seconds.size(), formatTime(report.seconds.front()),
      formatTime(report.seconds.back()));
  if (!withProfile)
    return text;

  text += "\n  share     per call  launches   per launch  kernel\n";
  double mean = report.getMean(), rest = mean;
  for (const KernelShare &kernel : report.kernels) {
    absl::StrAppendFormat(&text, "%6.1f%% %12s %9g %12s  %d %s\n",
                          100 * kernel.seconds / mean,
                          formatTime(kernel.seconds), kernel.launches,
                          formatTime(kernel.seconds / kernel.launches),
                          kernel.ordinal, printable(kernel.name));
    rest -= kernel.seconds;
  }
  absl::StrAppendFormat(&text, "%6.1f%% %12s %22s  outside kernels\n",
                        100 * rest / mean, formatTime(rest), "");
  const Profile &profile = report.profile;
  absl::StrAppendFormat(
      &text,
      "\neach call makes %d buffers and holds at most %d bytes, copies %d "
      "bytes, and sends %d between devices\n",
      report.perCall(profile.allocations), profile.peakBytes,
      report.perCall(profile.copiedBytes),
      report.perCall(profile.transferredBytes));
  return text;
}

absl::Status timeCalls(const Subject &subject, const BenchOptions &options) {
  ABSL_ASSIGN_OR_RETURN(Report report, measure(subject, options));
  if (!options.json)
    return print(toText(report, subject.devices, options.profile));

  Json json = {{"device", subject.devices},
               {"device_description", report.device},
               {"calls", report.seconds.size()},
               {"median_seconds", report.getMedian()},
               {"mean_seconds", report.getMean()},
               {"min_seconds", report.seconds.front()},
               {"max_seconds", report.seconds.back()}};
  if (options.profile) {
    json["allocations"] = report.perCall(report.profile.allocations);
    json["peak_bytes"] = report.profile.peakBytes;
    json["copied_bytes"] = report.perCall(report.profile.copiedBytes);
    json["transferred_bytes"] = report.perCall(report.profile.transferredBytes);
    json["kernels"] = Json::array();
  }
  for (const KernelShare &kernel : report.kernels)
    json["kernels"].push_back({{"ordinal", kernel.ordinal},
                               {"name", kernel.name},
                               {"launches_per_call", kernel.launches},
                               {"seconds_per_call", kernel.seconds}});
  return printJson(json);
}

absl::Status bench(const WorkloadOptions &workloadOptions,
                   const BenchOptions &options) {
  ABSL_ASSIGN_OR_RETURN(Workload workload, Workload::prepare(workloadOptions));
  Caller caller(workload);
  const Session &session = *workload.session;
  std::string description = session.getDevice(0)->describe();
  for (size_t i = 1; i < session.getProgram().artifact.contents.countDevices();
       ++i)
    description += "; " + session.getDevice(i)->describe();
  ABSL_RETURN_IF_ERROR(timeCalls(
      {.devices = workloadOptions.devices,
       .description = description,
       .prepare = [&] { return caller.prepare(); },
       .call = [&](Profile *profile) { return caller.call(profile); },
       .kernelNames = session.getProgram().artifact.contents.kernelNames},
      options));
  if (workloadOptions.trace.empty())
    return absl::OkStatus();
  Trace trace;
  ABSL_RETURN_IF_ERROR(caller.prepare());
  ABSL_RETURN_IF_ERROR(caller.call(nullptr, &trace));
  return writeTrace(session, trace, workloadOptions.trace);
}

} // namespace tercet::cli
