#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "host/backend/row_math.h"
#include "host/features/expander.h"
#include "host/report/figures.h"
#include "host/support/text.h"

namespace lrgpu::report {
namespace {

constexpr int kCurvePoints = 200, kGridCells = 100;
// More classes than this would only be noise, and too many lines of legend.
constexpr int kMostClasses = 30;

// False where there are none, as for the square root of a negative number.
bool features_at(const Model& model, Point2 point, std::span<double> row) {
  const std::array numbers = {point.x, point.y};
  try {
    if (model.schema.empty()) {
      std::copy_n(numbers.begin(), row.size(), row.begin());
    } else {
      expand_numbers(model.schema, numbers.data(), row.data());
    }
  } catch (const Error&) {
    return false;
  }
  return std::ranges::all_of(row, [](double value) { return std::abs(value) < 1e150; });
}

// Log-probabilities, a point after another. NaN where a point has no features.
std::vector<double> predict_at(const Model& model, std::span<const Point2> points) {
  const std::size_t classes = model.classes.size(), columns = model.columns();
  const std::size_t batch = 1 + (1 << 20) / columns;
  std::vector<double> logs(points.size() * classes),
      features(std::min(batch, points.size()) * columns);
  for (std::size_t first = 0; first < points.size(); first += batch) {
    const std::size_t count = std::min(batch, points.size() - first);
    std::vector<std::size_t> undefined;
    for (std::size_t i = 0; i < count; ++i) {
      const std::span row(&features[i * columns], columns);
      if (features_at(model, points[first + i], row)) continue;
      std::ranges::fill(row, 0);
      undefined.push_back(first + i);
    }
    const DataView data{.x = MatrixView::dense(features.data(), count, columns),
                        .classes = static_cast<int>(classes)};
    predict(model, data, Prediction::log_probabilities, &logs[first * classes],
            {.device = Device::cpu});
    for (const std::size_t i : undefined) std::fill_n(&logs[i * classes], classes, std::nan(""));
  }
  return logs;
}

void draw_points(Plot& plot, const Model& model, const std::vector<LabelledPoint>& points) {
  for (int k = 0; k < std::ssize(model.classes); ++k) {
    std::vector<Point2> own;
    for (const LabelledPoint& point : points) {
      if (point.label == k) own.push_back(point.inputs);
    }
    plot.dots(own, k, points.size() > 400 ? 1.7 : 2.8);
    plot.legend(model.classes[k], k);
  }
}

std::string curve_figure(const Model& model, std::vector<LabelledPoint> points, const Axis& x,
                         const std::string& caption) {
  const int classes = static_cast<int>(model.classes.size());
  Plot plot(x, {classes == 2 ? "probability of " + model.classes[1] : "probability", -0.08, 1.08});
  // Jitter shows how many rows share a value.
  for (std::size_t i = 0; i < points.size(); ++i) {
    points[i].inputs.y = points[i].label / (classes - 1.0) + 0.06 * (row_uniform(2, i) - 0.5);
  }
  draw_points(plot, model, points);
  std::vector<Point2> grid(kCurvePoints);
  for (int i = 0; i < kCurvePoints; ++i) grid[i].x = x.at(i / (kCurvePoints - 1.0));
  const std::vector<double> logs = predict_at(model, grid);
  for (int k = classes == 2 ? 1 : 0; k < classes; ++k) {
    std::vector<Point2> curve;
    for (int i = 0; i < kCurvePoints; ++i) {
      if (!std::isnan(logs[i * classes + k]))
        curve.push_back({grid[i].x, std::exp(logs[i * classes + k])});
    }
    plot.line(curve, classes == 2 ? Plot::kInk : k);
  }
  return plot.figure("Data and fitted curve", caption + ", each class at its own height.");
}

// The model on a grid of both inputs.
class Grid {
 public:
  Grid(const Model& model, const Axis& x, const Axis& y) : classes_(model.classes.size()) {
    for (int row = 0; row < kSide; ++row) {
      for (int column = 0; column < kSide; ++column) {
        nodes_.push_back({x.at(1.0 * column / kGridCells), y.at(1.0 * row / kGridCells)});
      }
    }
    logs_ = predict_at(model, nodes_);
  }

  // Boxes around the runs of nodes where the class is predicted.
  std::vector<Point2> region(int k) const {
    const Point2 half = {(nodes_[1].x - nodes_[0].x) / 2, (nodes_[kSide].y - nodes_[0].y) / 2};
    std::vector<Point2> corners;
    for (int node = 0; node < kSide * kSide; ++node) {
      if (!(lead(node, k) > 0)) continue;
      const Point2 at = nodes_[node], far = {at.x + half.x, at.y + half.y};
      if (node % kSide > 0 && lead(node - 1, k) > 0) {
        corners.back() = far;
      } else {
        corners.insert(corners.end(), {{at.x - half.x, at.y - half.y}, far});
      }
    }
    return corners;
  }

  // Marching squares: the ends of segments along which the class's lead is zero.
  std::vector<Point2> outline(int k) const {
    std::vector<Point2> ends;
    for (int node = 0; node < kSide * kGridCells; ++node) {
      if (node % kSide == kGridCells) continue;
      const std::array around = {node, node + 1, node + 1 + kSide, node + kSide, node};
      if (std::ranges::any_of(around, [&](int corner) { return std::isnan(lead(corner, k)); }))
        continue;
      for (int side = 0; side < 4; ++side) {
        const double from = lead(around[side], k), to = lead(around[side + 1], k);
        if ((from > 0) == (to > 0)) continue;
        const Point2 a = nodes_[around[side]], b = nodes_[around[side + 1]];
        const double t = from / (from - to);
        ends.push_back({std::lerp(a.x, b.x, t), std::lerp(a.y, b.y, t)});
      }
    }
    return ends;
  }

 private:
  static constexpr int kSide = kGridCells + 1;

  // Of class k over the likeliest other.
  double lead(int node, int k) const {
    double rival = -std::numeric_limits<double>::infinity();
    for (int l = 0; l < classes_; ++l) {
      if (l != k) rival = std::max(rival, logs_[node * classes_ + l]);
    }
    return logs_[node * classes_ + k] - rival;
  }

  int classes_;
  std::vector<Point2> nodes_;
  std::vector<double> logs_;
};

std::string boundary_figure(const Model& model, const std::vector<LabelledPoint>& points,
                            const Axis& x, const Axis& y, const std::string& caption) {
  const int classes = static_cast<int>(model.classes.size());
  const Grid grid(model, x, y);
  Plot plot(x, y);
  for (int k = 0; k < classes; ++k) plot.shade(grid.region(k), k);
  draw_points(plot, model, points);
  // The first class's outline is part of the others'.
  for (int k = 1; k < classes; ++k) plot.segments(grid.outline(k), Plot::kInk);
  return plot.figure("Data and decision boundary",
                     caption + ". Shading shows the predicted class.");
}

}  // namespace

std::string data_figure(const Run& run, const ScoredSample& sample) {
  const Model& model = run.fit.model;
  const std::vector<std::int32_t> inputs = plotted_inputs(model);
  if (inputs.empty() || sample.points.empty() || model.classes.size() > kMostClasses) return "";
  Axis x{model.features[inputs.front()]}, y{model.features[inputs.back()]};
  for (const LabelledPoint& point : sample.points) {
    x.cover(point.inputs.x);
    y.cover(point.inputs.y);
  }
  std::string caption = run.data.rows->shape().has_offsets ? "Drawn at offset 0. " : "";
  caption += sample.points.size() == run.fit.summary.rows ? "All " : "A sample of ";
  caption += counted(sample.points.size(), "row");
  return inputs.size() == 1
             ? curve_figure(model, sample.points, x.pad(), caption)
             : boundary_figure(model, sample.points, x.pad(0.06), y.pad(0.06), caption);
}

}  // namespace lrgpu::report
