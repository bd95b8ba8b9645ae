// Small charts as inline SVG. Colours come from the page's style sheet.
#pragma once

#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lrgpu::report {

// Printable, and safe in HTML text and attributes.
std::string escape_html(std::string_view text);

struct Point2 {
  double x = 0, y = 0;
};

struct Axis {
  std::string title;
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();
  bool log = false;    // the values are then base-10 logarithms
  bool whole = false;  // ticks only at whole numbers

  // Widens the range to hold a finite value.
  void cover(double value);
  // Adds a margin, and gives an empty or a flat range some width.
  Axis& pad(double share = 0.04);
  double at(double fraction) const { return low + (high - low) * fraction; }
};

class Plot {
 public:
  // Styles besides the series 0, 1, ..., which repeat after kColours.
  static constexpr int kColours = 10, kInk = -1, kFaint = -2;

  Plot(Axis x, Axis y);

  void line(std::span<const Point2> points, int style);
  void segments(std::span<const Point2> ends, int style);  // in pairs
  void dots(std::span<const Point2> points, int style, double radius);
  void shade(std::span<const Point2> corners, int style);  // boxes, by opposite corners
  void legend(std::string_view name, int style);

  // `caption` is plain text.
  std::string figure(std::string_view title, std::string_view caption) const;

 private:
  Point2 to_pixels(Point2 point) const;
  void add_path(std::string_view kind, int style, const std::string& path, double width = 0);
  std::string axes() const;

  Axis x_, y_;
  std::string marks_, legend_;
};

}  // namespace lrgpu::report
