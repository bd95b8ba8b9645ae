#include "host/report/plot.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/support/text_table.h"

namespace lrgpu::report {
namespace {

// About a phone's width in CSS pixels, so that the text keeps its size there.
constexpr int kWidth = 400, kHeight = 300, kLeft = 62, kRight = 386, kTop = 8, kBottom = 256;

struct Tick {
  double value;
  std::string label;
};

std::vector<Tick> ticks_of(const Axis& axis) {
  const double range = axis.high - axis.low,
               power = std::pow(10, std::floor(std::log10(range / 6)));
  double step = 10 * power;
  for (const int factor : {5, 2, 1}) {
    if (range / (factor * power) <= 6) step = factor * power;
  }
  if (axis.whole || (axis.log && range >= 2)) step = std::max(1.0, step);
  // Enough digits to tell neighbours apart, however far from zero they lie.
  const double largest = std::max(std::abs(axis.low), std::abs(axis.high));
  const int digits = std::clamp<int>(std::log10(largest / step) + 2, 6, 15);
  const double first = std::ceil(axis.low / step - 1e-9);
  std::vector<Tick> ticks;
  for (int i = 0; i < 8 && (first + i) * step <= axis.high + 1e-9 * step; ++i) {
    const double value = (first + i) * step + 0.0;  // never -0
    ticks.push_back({value, axis.log ? fmt::format("{:.3g}", std::pow(10, value))
                                     : fmt::format("{:.{}g}", value, digits)});
  }
  return ticks;
}

std::string style_class(int style) {
  return style == Plot::kInk     ? "ink"
         : style == Plot::kFaint ? "faint"
                                 : fmt::format("s{}", style % Plot::kColours);
}

std::string command(char letter, Point2 to) {
  return fmt::format("{}{:.1f} {:.1f}", letter, to.x, to.y);
}

}  // namespace

std::string escape_html(std::string_view text) {
  std::string out;
  for (const char letter : printable(text)) {
    if (std::string_view("&<>\"'").find(letter) == std::string_view::npos) {
      out += letter;
    } else {
      out += letter == '&'   ? "&amp;"
             : letter == '<' ? "&lt;"
             : letter == '>' ? "&gt;"
             : letter == '"' ? "&quot;"
                             : "&#39;";
    }
  }
  return out;
}

void Axis::cover(double value) {
  if (!(std::abs(value) < 1e300)) return;
  low = std::min(low, value);
  high = std::max(high, value);
}

Axis& Axis::pad(double share) {
  if (low > high) low = high = 0;
  const bool flat = high - low <= 1e-12 * std::abs(high) + 1e-300;
  const double margin = flat ? std::max(0.5, 0.05 * std::abs(high)) : share * (high - low);
  low -= margin;
  high += margin;
  return *this;
}

Plot::Plot(Axis x, Axis y) : x_(std::move(x)), y_(std::move(y)) {}

// What lies far outside, or is NaN, is drawn just out of sight.
Point2 Plot::to_pixels(Point2 point) const {
  const auto fraction = [](const Axis& axis, double value) {
    return std::fmax(-1, std::fmin(2, (value - axis.low) / (axis.high - axis.low)));
  };
  return {kLeft + (kRight - kLeft) * fraction(x_, point.x),
          kBottom - (kBottom - kTop) * fraction(y_, point.y)};
}

void Plot::add_path(std::string_view kind, int style, const std::string& path, double width) {
  if (path.empty()) return;
  marks_ += fmt::format(R"(<path class="{} {}"{} d="{}"/>)", kind, style_class(style),
                        width > 0 ? fmt::format(R"( stroke-width="{}")", width) : "", path);
}

void Plot::line(std::span<const Point2> points, int style) {
  std::string path;
  for (const Point2 point : points) path += command(path.empty() ? 'M' : 'L', to_pixels(point));
  add_path("line", style, path);
}

void Plot::segments(std::span<const Point2> ends, int style) {
  std::string path;
  for (std::size_t i = 0; i < ends.size(); ++i)
    path += command(i % 2 == 0 ? 'M' : 'L', to_pixels(ends[i]));
  add_path("line", style, path);
}

// A dot is a stroke of no length with round caps, which takes a third of a circle's bytes.
void Plot::dots(std::span<const Point2> points, int style, double radius) {
  std::string path;
  for (const Point2 point : points) path += command('M', to_pixels(point)) + "h0";
  add_path("dots", style, path, 2 * radius);
}

void Plot::shade(std::span<const Point2> corners, int style) {
  std::string path;
  for (std::size_t i = 0; i + 1 < corners.size(); i += 2) {
    const Point2 from = to_pixels(corners[i]), to = to_pixels(corners[i + 1]);
    path += fmt::format("{}H{:.1f}V{:.1f}H{:.1f}z", command('M', from), to.x, to.y, from.x);
  }
  add_path("shade", style, path);
}

void Plot::legend(std::string_view name, int style) {
  legend_ +=
      fmt::format(R"(<span><i class="{}"></i>{}</span> )", style_class(style), escape_html(name));
}

std::string Plot::axes() const {
  std::string grid, text;
  for (const auto& [value, label] : ticks_of(x_)) {
    const double x = to_pixels({value, 0}).x;
    grid += fmt::format("M{:.1f} {}V{}", x, kTop, kBottom);
    text += fmt::format(R"(<text x="{:.1f}" y="{}"{}>{}</text>)", x, kBottom + 16,
                        label.size() > 7 ? R"( class="small")" : "", label);
  }
  for (const auto& [value, label] : ticks_of(y_)) {
    const double y = to_pixels({0, value}).y;
    grid += fmt::format("M{} {:.1f}H{}", kLeft, y, kRight);
    text += fmt::format(R"(<text class="end{}" x="{}" y="{:.1f}">{}</text>)",
                        label.size() > 6 ? " small" : "", kLeft - 5, y + 4, label);
  }
  return fmt::format(
      R"svg(<path class="grid" d="{}M{} {}H{}V{}H{}z"/>{}<text x="{}" y="{}">{}</text>)svg"
      R"svg(<text transform="translate(12 {}) rotate(-90)">{}</text>)svg",
      grid, kLeft, kTop, kRight, kBottom, kLeft, text, (kLeft + kRight) / 2, kHeight - 7,
      escape_html(x_.title), (kTop + kBottom) / 2, escape_html(y_.title));
}

// The inner svg element clips the marks to the frame.
std::string Plot::figure(std::string_view title, std::string_view caption) const {
  return fmt::format(
      R"(<figure><h2>{0}</h2><svg viewBox="0 0 {1} {2}" role="img" aria-label="{0}">{3})"
      R"(<svg x="{4}" y="{5}" width="{6}" height="{7}" viewBox="{4} {5} {6} {7}">{8}</svg></svg>)"
      "<figcaption>{9}<p>{10}</p></figcaption></figure>\n",
      escape_html(title), kWidth, kHeight, axes(), kLeft, kTop, kRight - kLeft, kBottom - kTop,
      marks_, legend_, escape_html(caption));
}

}  // namespace lrgpu::report
