#include "cli/commands/bench/ReportPage.h"

#include "cli/commands/bench/Plot.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

#include <algorithm>
#include <cmath>

namespace tercet::cli {
namespace {

constexpr char kHead[] = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 14px system-ui, sans-serif; max-width: 1100px; margin: 2em auto; padding: 0 1em; color: #222 }
table { border-collapse: collapse; width: 100% }
th, td { padding: 3px 8px; text-align: right; white-space: nowrap; border-bottom: 1px solid #eee; vertical-align: top }
th { position: sticky; top: 0; background: #fff }
.words { width: 30%; text-align: left; white-space: normal; overflow-wrap: anywhere }
.rows { max-height: 32em; overflow-y: auto }
.bar { height: 3px; background: #3572b0 }
small { color: #666 }
svg text { font-size: 12px; fill: #444; dominant-baseline: middle }
.grid { stroke: #e4e4e4 }
.roof { stroke: #222; stroke-width: 2 }
.kernel { fill: #3572b0 }
.copy { fill: #e08a1e }
circle { fill-opacity: 0.5 }
rect:hover, circle:hover { fill: #c22 }
</style>
)";

std::string makeTable(const Breakdown &breakdown) {
  std::string html =
      "<div class='rows'><table><tr><th>Layer<th "
      "class='words'>Nodes<th>Share<th>Per call"
      "<th>Launches<th>GFLOP/s<th>GB/s<th class='words'>Kernel\n";
  for (const LayerShare &layer : breakdown.layers) {
    const cpu::Limits *limits = breakdown.getLimits(layer);
    std::span<const std::string> others = layer.nodes;
    others = others.subspan(others.empty() ? 0 : 1);
    absl::StrAppendFormat(
        &html,
        "<tr><td>%d<td class='words'>%s<br><small>%s</small>"
        "<td>%.1f%%<div class='bar' style='width: "
        "%.0f%%'></div><td>%s<td>%g<td>%s<td>%s"
        "<td class='words'>%s, %s<br><small>%s</small>\n",
        layer.site, escapeMarkup(layer.getName()),
        escapeMarkup(absl::StrJoin(others, ", ")),
        100 * layer.seconds / breakdown.meanSeconds,
        100 * layer.seconds / breakdown.layers.front().seconds,
        formatTime(layer.seconds), layer.launches,
        formatRate(layer.flops, layer.seconds,
                   limits ? limits->flopsPerSecond : 0),
        formatRate(layer.bytes, layer.seconds,
                   limits ? limits->bytesPerSecond : 0),
        escapeMarkup(layer.kernelName), escapeMarkup(layer.path),
        escapeMarkup(layer.configuration));
  }
  return html + "</table></div>\n";
}

std::string makeRoofline(const Breakdown &breakdown) {
  struct Point {
    const LayerShare &layer;
    double intensity, rate;
  };
  std::vector<Point> points;
  std::vector<double> intensities, rates;
  for (const LayerShare &layer : breakdown.layers)
    if (layer.flops > 0 && layer.bytes > 0 && layer.seconds > 0) {
      points.push_back({layer, layer.flops / layer.bytes,
                        layer.flops / layer.seconds / 1e9});
      intensities.push_back(points.back().intensity);
      rates.push_back(points.back().rate);
    }
  if (points.empty())
    return "<p>No layer does arithmetic that the artifact has counted.\n";
  double peak = 0, ridge = 0;
  if (breakdown.limits) {
    rates.push_back(peak = breakdown.limits->flopsPerSecond / 1e9);
    intensities.push_back(ridge = breakdown.limits->flopsPerSecond /
                                  breakdown.limits->bytesPerSecond);
  }
  Axis x =
      Axis::logarithmic("FLOP for each byte", std::ranges::min(intensities),
                        std::ranges::max(intensities));
  Axis y = Axis::logarithmic("GFLOP/s", std::ranges::min(rates),
                             std::ranges::max(rates));
  Plot plot(x, y, 320);
  if (breakdown.limits) {
    double start = std::max(x.low, ridge * y.low / peak);
    plot.addLine(start, peak * start / ridge, ridge, peak, "roof");
    plot.addLine(ridge, peak, x.high, peak, "roof");
  }
  for (const auto &[layer, intensity, rate] : points)
    plot.addDot(intensity, rate,
                2 + 20 * std::sqrt(layer.seconds / breakdown.meanSeconds),
                "kernel", layer.getName() + ": " + formatTime(layer.seconds));
  return absl::StrCat(
      "<p>Each dot is a layer, and a larger one takes more time. ",
      breakdown.limits ? "The line is the CPU's measured limit. A layer can "
                         "pass it if its data "
                         "is in cache, or if it multiplies integers.\n"
                       : "The limits of this device are not measured.\n",
      plot.finish());
}

/// The events of the traced call, in ms from its start.
class Timeline {
public:
  Timeline(const Session &session, const Trace &trace)
      : session(session), trace(trace),
        first(std::ranges::min(trace, {}, &Event::start).start) {
    double last = 0;
    for (const Event &event : trace)
      last = std::max(last, getEnd(event));
    time = Axis::linear("ms", last);
  }

  std::string plotMemory() const {
    auto getMegabytes = [](const Event &event) {
      return static_cast<double>(event.heldBytes) / 1e6;
    };
    Plot plot(time,
              Axis::linear("MB", getMegabytes(std::ranges::max(
                                     trace, {}, &Event::heldBytes))),
              180);
    for (const Event &event : trace)
      if (event.site)
        plot.addBox(
            getStart(event), 0, getEnd(event), getMegabytes(event), "kernel",
            absl::StrCat(describe(event), ": ", event.heldBytes, " bytes"));
    return plot.finish();
  }

  std::string plotQueues() const {
    size_t devices = session.getProgram().artifact.contents.countDevices();
    size_t queues = devices == 1 ? 1 : abi::getQueue(devices, false);
    auto getRow = [&](size_t queue) {
      return static_cast<double>(queues - 1 - queue);
    };
    Plot plot(time, {.high = static_cast<double>(queues)},
              30 * static_cast<int>(queues));
    for (size_t queue = 0; queue < queues; ++queue)
      plot.addRowLabel(
          getRow(queue) + 0.5,
          absl::StrCat("device ", abi::getDeviceOfQueue(queue),
                       abi::isCopyQueue(queue) ? " transfers" : " kernels"));
    for (const Event &event : trace)
      plot.addBox(getStart(event), getRow(event.queue) + 0.1, getEnd(event),
                  getRow(event.queue) + 0.9, event.site ? "kernel" : "copy",
                  describe(event));
    return plot.finish();
  }

private:
  using Milliseconds = std::chrono::duration<double, std::milli>;

  double getStart(const Event &event) const {
    return Milliseconds(event.start - first).count();
  }
  double getEnd(const Event &event) const {
    return getStart(event) + Milliseconds(event.duration).count();
  }
  std::string describe(const Event &event) const {
    return event.site ? LaunchFacts(session, event).getName()
                      : absl::StrCat(event.bytes, " bytes from device ",
                                     event.source, " to device ", event.target);
  }

  const Session &session;
  const Trace &trace;
  std::chrono::steady_clock::time_point first;
  Axis time;
};

} // namespace

std::string makeReportPage(const Subject &subject, const Breakdown &breakdown) {
  std::string title = escapeMarkup(
      std::filesystem::path(subject.options.path).filename().string());
  std::string html =
      absl::StrCat(kHead, "<title>", title, "</title>\n<h1>", title,
                   "</h1>\n<p>A call takes ", formatTime(breakdown.meanSeconds),
                   " on ", escapeMarkup(subject.description), ".\n");
  if (breakdown.limits)
    absl::StrAppendFormat(
        &html,
        "Percentages are of the CPU's measured limits: %.1f GFLOP/s in f32, "
        "and %.1f GB/s from memory.\n",
        breakdown.limits->flopsPerSecond / 1e9,
        breakdown.limits->bytesPerSecond / 1e9);
  absl::StrAppend(&html, "<h2>Time by layer</h2>\n", makeTable(breakdown),
                  "<h2>Roofline</h2>\n", makeRoofline(breakdown));
  if (breakdown.trace.empty())
    return html;
  Timeline timeline(*subject.session, breakdown.trace);
  return absl::StrCat(
      html,
      "<h2>Memory over a call</h2>\n<p>What the call holds in its own buffers "
      "as "
      "each kernel runs. Weights and inputs are not counted.\n",
      timeline.plotMemory(),
      "<h2>Placement</h2>\n<p>Kernels are blue, and copies and transfers are "
      "orange.\n",
      timeline.plotQueues());
}

} // namespace tercet::cli
