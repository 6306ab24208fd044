#ifndef TERCET_CLI_COMMANDS_BENCH_PLOT_H
#define TERCET_CLI_COMMANDS_BENCH_PLOT_H

#include <string>
#include <string_view>

namespace tercet::cli {

/// Makes any bytes plain text in HTML and SVG, in an attribute too.
std::string escapeMarkup(std::string_view text);

struct Axis {
  /// From 0 to a round number that is at least `most`.
  static Axis linear(std::string label, double most);
  /// Between the powers of ten around two positive numbers.
  static Axis logarithmic(std::string label, double least, double most);

  /// From 0 at `low` to 1 at `high`.
  double place(double value) const;

  std::string label;
  double low = 0, high = 1;
  /// Between two ticks: a difference, or a factor if it is logarithmic. With 0
  /// there are none.
  double step = 0;
  bool isLogarithmic = false;
};

/// An SVG drawing. `style` is a CSS class, and `tip` shows under the pointer.
class Plot {
public:
  Plot(Axis x, Axis y, int height);

  void addLine(double x0, double y0, double x1, double y1,
               std::string_view style);
  void addBox(double x0, double y0, double x1, double y1,
              std::string_view style, std::string_view tip);
  /// `radius` is in pixels.
  void addDot(double x, double y, double radius, std::string_view style,
              std::string_view tip);
  /// In the left margin.
  void addRowLabel(double y, std::string_view text);

  std::string finish() const { return svg + "</svg>\n"; }

private:
  double getLeft(double value) const;
  double getTop(double value) const;
  void addText(double left, double top, std::string_view anchor,
               std::string_view text);

  Axis x, y;
  int height;
  std::string svg;
};

} // namespace tercet::cli

#endif // TERCET_CLI_COMMANDS_BENCH_PLOT_H
