#include "cli/commands/bench/Breakdown.h"

#include "runtime/error/Printable.h"

#include "absl/strings/str_format.h"

#include <algorithm>

namespace tercet::cli {

std::string formatTime(double seconds) {
  if (seconds >= 1)
    return absl::StrFormat("%.3f s", seconds);
  return seconds >= 1e-3 ? absl::StrFormat("%.3f ms", seconds * 1e3)
                         : absl::StrFormat("%.3f us", seconds * 1e6);
}

std::string formatRate(double amount, double seconds, double limit) {
  if (amount == 0 || seconds == 0)
    return "-";
  double rate = amount / seconds;
  return absl::StrFormat("%.1f", rate / 1e9) +
         (limit == 0 ? "" : absl::StrFormat(" (%.0f%%)", 100 * rate / limit));
}

Breakdown::Breakdown(const Session *session, Profile total, size_t calls,
                     double meanSeconds, Trace events)
    : profile(std::move(total)), meanSeconds(meanSeconds),
      trace(std::move(events)) {
  profile.allocations /= static_cast<int64_t>(calls);
  profile.copiedBytes /= calls;
  profile.transferredBytes /= calls;

  std::map<size_t, LayerShare> bySite;
  for (const Event &event : trace) {
    if (!event.site)
      continue;
    LaunchFacts facts(*session, event);
    if (auto [entry, isNew] = bySite.emplace(facts.site, LayerShare{facts});
        !isNew) {
      entry->second.flops += facts.flops;
      entry->second.bytes += facts.bytes;
    }
  }
  std::map<size_t, KernelShare> byKernel;
  for (auto &[site, layer] : bySite) {
    const SiteTime &time = profile.sites[site];
    layer.launches =
        static_cast<double>(time.launches) / static_cast<double>(calls);
    layer.seconds = std::chrono::duration<double>(time.total).count() /
                    static_cast<double>(calls);
    layers.push_back(layer);
    KernelShare &kernel =
        byKernel
            .emplace(layer.kernel, KernelShare{layer.kernel, layer.kernelName})
            .first->second;
    kernel.launches += layer.launches;
    kernel.seconds += layer.seconds;
  }
  for (const auto &[ordinal, kernel] : byKernel)
    kernels.push_back(kernel);
  std::ranges::stable_sort(layers, std::greater(), &LayerShare::seconds);
  std::ranges::stable_sort(kernels, std::greater(), &KernelShare::seconds);
}

std::string Breakdown::toText() const {
  std::string text;
  if (limits)
    absl::StrAppendFormat(
        &text, "limits  %.1f GFLOP/s in f32, %.1f GB/s from memory\n",
        limits->flopsPerSecond / 1e9, limits->bytesPerSecond / 1e9);
  text += "\n  share     per call  launches         GFLOP/s            GB/s  "
          "kernel  layer\n";
  for (const LayerShare &layer : layers) {
    const cpu::Limits *own = getLimits(layer);
    absl::StrAppendFormat(
        &text, "%6.1f%% %12s %9g %15s %15s %7d  %d %s%s\n",
        100 * layer.seconds / meanSeconds, formatTime(layer.seconds),
        layer.launches,
        formatRate(layer.flops, layer.seconds, own ? own->flopsPerSecond : 0),
        formatRate(layer.bytes, layer.seconds, own ? own->bytesPerSecond : 0),
        layer.kernel, layer.site, printable(layer.getName()),
        layer.nodes.size() > 1
            ? absl::StrFormat(" and %d more", layer.nodes.size() - 1)
            : "");
  }

  text += "\n  share     per call  launches   per launch  kernel\n";
  double rest = meanSeconds;
  for (const KernelShare &kernel : kernels) {
    const LayerShare &layer =
        *std::ranges::find(layers, kernel.ordinal, &LayerShare::kernel);
    absl::StrAppendFormat(
        &text, "%6.1f%% %12s %9g %12s  %d %s  (%s%s%s)\n",
        100 * kernel.seconds / meanSeconds, formatTime(kernel.seconds),
        kernel.launches, formatTime(kernel.seconds / kernel.launches),
        kernel.ordinal, printable(kernel.name), printable(layer.path),
        layer.configuration.empty() ? "" : ": ",
        printable(layer.configuration));
    rest -= kernel.seconds;
  }
  absl::StrAppendFormat(&text, "%6.1f%% %12s %22s  outside kernels\n",
                        100 * rest / meanSeconds, formatTime(rest), "");
  absl::StrAppendFormat(
      &text,
      "\neach call makes %d buffers and holds at most %d bytes, copies %d "
      "bytes, and sends %d between devices\n",
      profile.allocations, profile.peakBytes, profile.copiedBytes,
      profile.transferredBytes);
  return text;
}

void Breakdown::addTo(Json &json) const {
  json["allocations"] = profile.allocations;
  json["peak_bytes"] = profile.peakBytes;
  json["copied_bytes"] = profile.copiedBytes;
  json["transferred_bytes"] = profile.transferredBytes;
  if (limits)
    json["limits"] = {{"flops_per_second", limits->flopsPerSecond},
                      {"bytes_per_second", limits->bytesPerSecond}};
  json["kernels"] = Json::array();
  for (const KernelShare &kernel : kernels)
    json["kernels"].push_back({{"ordinal", kernel.ordinal},
                               {"name", kernel.name},
                               {"launches_per_call", kernel.launches},
                               {"seconds_per_call", kernel.seconds}});
  json["layers"] = Json::array();
  for (const LayerShare &layer : layers)
    json["layers"].push_back({{"layer", layer.site},
                              {"nodes", layer.nodes},
                              {"device", layer.device},
                              {"kernel", layer.kernel},
                              {"path", layer.path},
                              {"configuration", layer.configuration},
                              {"launches_per_call", layer.launches},
                              {"seconds_per_call", layer.seconds},
                              {"flops_per_call", layer.flops},
                              {"bytes_per_call", layer.bytes}});
}

} // namespace tercet::cli
