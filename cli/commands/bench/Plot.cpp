#include "cli/commands/bench/Plot.h"

#include "runtime/error/Printable.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace tercet::cli {

/// In pixels.
constexpr int kWidth = 960, kLeft = 130, kRight = 20, kTop = 30, kBottom = 45;

std::string escapeMarkup(std::string_view text) {
  return absl::StrReplaceAll(printable(text), {{"&", "&amp;"},
                                               {"<", "&lt;"},
                                               {">", "&gt;"},
                                               {"\"", "&quot;"},
                                               {"'", "&#39;"}});
}

Axis Axis::linear(std::string label, double most) {
  constexpr int kMostTicks = 8;
  most = most > 0 ? most : 1;
  double power = std::pow(10, std::floor(std::log10(most / kMostTicks)));
  double step = power;
  for (double factor : {2, 5, 10})
    if (most / step > kMostTicks)
      step = factor * power;
  return {std::move(label), 0, step * std::ceil(most / step), step};
}

Axis Axis::logarithmic(std::string label, double least, double most) {
  return {std::move(label), std::pow(10, std::floor(std::log10(least))),
          std::pow(10, std::floor(std::log10(most)) + 1), 10, true};
}

double Axis::place(double value) const {
  return isLogarithmic ? std::log(value / low) / std::log(high / low)
                       : (value - low) / (high - low);
}

static std::vector<double> listTicks(const Axis &axis) {
  constexpr double kSlack = 1.001;
  std::vector<double> ticks;
  for (double tick = axis.low; axis.step != 0 && tick <= axis.high * kSlack;
       tick = axis.isLogarithmic ? tick * axis.step : tick + axis.step)
    ticks.push_back(tick);
  return ticks;
}

Plot::Plot(Axis xAxis, Axis yAxis, int height)
    : x(std::move(xAxis)), y(std::move(yAxis)), height(height),
      svg(absl::StrFormat("<svg viewBox='0 0 %d %d'>\n", kWidth,
                          kTop + height + kBottom)) {
  for (double tick : listTicks(x)) {
    addLine(tick, y.low, tick, y.high, "grid");
    addText(getLeft(tick), kTop + height + 14, "middle",
            absl::StrFormat("%g", tick));
  }
  for (double tick : listTicks(y)) {
    addLine(x.low, tick, x.high, tick, "grid");
    addRowLabel(tick, absl::StrFormat("%g", tick));
  }
  addText((kLeft + kWidth - kRight) / 2.0, kTop + height + 34, "middle",
          x.label);
  addText(kLeft, kTop / 3.0, "middle", y.label);
}

double Plot::getLeft(double value) const {
  return kLeft + x.place(value) * (kWidth - kLeft - kRight);
}

double Plot::getTop(double value) const {
  return kTop + (1 - y.place(value)) * height;
}

void Plot::addText(double left, double top, std::string_view anchor,
                   std::string_view text) {
  absl::StrAppendFormat(&svg,
                        "<text x='%.1f' y='%.1f' text-anchor='%s'>%s</text>\n",
                        left, top, anchor, escapeMarkup(text));
}

void Plot::addRowLabel(double at, std::string_view text) {
  addText(kLeft - 8, getTop(at), "end", text);
}

void Plot::addLine(double x0, double y0, double x1, double y1,
                   std::string_view style) {
  absl::StrAppendFormat(&svg, "<path class='%s' d='M%.1f %.1fL%.1f %.1f'/>\n",
                        style, getLeft(x0), getTop(y0), getLeft(x1),
                        getTop(y1));
}

void Plot::addBox(double x0, double y0, double x1, double y1,
                  std::string_view style, std::string_view tip) {
  absl::StrAppendFormat(&svg,
                        "<rect class='%s' x='%.2f' y='%.2f' width='%.2f' "
                        "height='%.2f'><title>%s</title></rect>\n",
                        style, getLeft(x0), getTop(y1),
                        getLeft(x1) - getLeft(x0), getTop(y0) - getTop(y1),
                        escapeMarkup(tip));
}

void Plot::addDot(double atX, double atY, double radius, std::string_view style,
                  std::string_view tip) {
  absl::StrAppendFormat(&svg,
                        "<circle class='%s' cx='%.1f' cy='%.1f' "
                        "r='%.1f'><title>%s</title></circle>\n",
                        style, getLeft(atX), getTop(atY), radius,
                        escapeMarkup(tip));
}

} // namespace tercet::cli
