#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "host/report/figures.h"
#include "host/support/text.h"

namespace lrgpu::report {
namespace {

constexpr std::array<Point2, 2> kDiagonal = {{{0, 0}, {1, 1}}};

Plot plot_around(std::span<const Point2> points, Axis x, Axis y) {
  for (const Point2 point : points) {
    x.cover(point.x);
    y.cover(point.y);
  }
  return {x.pad(), y.pad()};
}

Axis c_axis() { return {.title = "C (a weaker penalty to the right)", .log = true}; }

void mark_best(Plot& plot, const Path& path) {
  const double x = std::log10(path.points.at(path.best).c),
               far = std::numeric_limits<double>::infinity();
  plot.segments(std::array<Point2, 2>{{{x, -far}, {x, far}}}, Plot::kFaint);
}

}  // namespace

std::string loss_figure(const Fit& fit) {
  constexpr std::size_t kMostPoints = 300, kAlwaysDrawn = 30;
  const std::vector<HistoryEntry>& history = fit.summary.history;
  Axis range;
  for (const HistoryEntry& entry : history) range.cover(entry.objective);
  const bool log = range.low > 0 && range.high > 100 * range.low;
  // An odd stride still shows a loss that swings from step to step.
  const std::size_t stride = history.size() / kMostPoints | 1;
  std::vector<Point2> points;
  for (std::size_t i = 0; i < history.size(); ++i) {
    if (i >= kAlwaysDrawn && i % stride != 0 && i + 1 < history.size()) continue;
    const double objective = history[i].objective;
    points.push_back(
        {static_cast<double>(history[i].iteration), log ? std::log10(objective) : objective});
  }
  const bool penalised = fit.model.l1 > 0 || fit.model.l2 > 0;
  Plot plot = plot_around(
      points, {.title = fit.summary.solver == "gd" ? "step" : "iteration", .whole = true},
      {.title = penalised ? "log-loss + penalty" : "log-loss", .log = log});
  plot.line(points, 0);
  if (points.size() <= kAlwaysDrawn) plot.dots(points, 0, 3);
  return plot.figure("Loss curve",
                     fmt::format("The saved model's objective is {:.7g}.", fit.summary.objective));
}

std::string roc_figure(const Model& model, const Metrics& metrics) {
  if (std::isnan(metrics.auc)) return "";
  const int classes = static_cast<int>(model.classes.size());
  Plot plot({"false positive rate", -0.02, 1.02}, {"true positive rate", -0.02, 1.02});
  plot.line(kDiagonal, Plot::kFaint);
  for (int k = classes == 2 ? 1 : 0; k < std::min(classes, Plot::kColours); ++k) {
    const Roc& roc = metrics.classes[k].roc;
    std::vector<Point2> curve(roc.points.size());
    std::ranges::transform(roc.points, curve.begin(), [](RocPoint point) {
      return Point2{point.false_positive_rate, point.true_positive_rate};
    });
    plot.line(curve, k);
    if (!curve.empty()) plot.legend(fmt::format("{}: AUC {:.4f}", model.classes[k], roc.auc), k);
  }
  const char* caption = classes == 2 ? "The diagonal is a model that guesses."
                        : classes <= Plot::kColours
                            ? "Each class against the rest."
                            : "The first ten classes, each against the rest.";
  return plot.figure("ROC curve", caption);
}

std::string calibration_figure(const Model& model, const Metrics& metrics) {
  std::vector<Point2> points;
  Axis x{"predicted probability", 0, 0};
  for (const CalibrationPoint& point : metrics.calibration) {
    points.push_back({point.predicted, point.observed});
    x.cover(std::max(point.predicted, point.observed));
  }
  Axis y = x.pad();
  const bool binary = model.classes.size() == 2;
  y.title = binary ? "observed share of " + model.classes[1] : "share predicted right";
  Plot plot(x, y);
  plot.line(std::array<Point2, 2>{{{0, 0}, {x.high, x.high}}}, Plot::kFaint);
  plot.line(points, 0);
  plot.dots(points, 0, 3);
  return plot.figure(
      "Calibration",
      fmt::format("Rows grouped by {}. On the diagonal, the probabilities mean what they say.",
                  binary ? "probability" : "the predicted class's probability"));
}

std::string cv_figure(const Path& path) {
  std::vector<Point2> means, bars;
  for (const PathPoint& point : path.points) {
    const auto folds = static_cast<double>(point.log_loss.size());
    double squares = 0;
    for (const double loss : point.log_loss) squares += std::pow(loss - point.mean_log_loss, 2);
    const double x = std::log10(point.c),
                 error = folds > 1 ? std::sqrt(squares / folds / (folds - 1)) : 0;
    means.push_back({x, point.mean_log_loss});
    bars.insert(bars.end(), {{x, point.mean_log_loss - error}, {x, point.mean_log_loss + error}});
  }
  Plot plot = plot_around(bars, c_axis(), {"held-out log-loss"});
  mark_best(plot, path);
  plot.segments(bars, Plot::kFaint);
  plot.line(means, 0);
  plot.dots(means, 0, 2.5);
  plot.dots({&means.at(path.best), 1}, 1, 4.5);
  const std::size_t folds = path.points[0].log_loss.size();
  const std::string what =
      folds == 1 ? "On the validation rows"
                 : fmt::format("The mean over {} folds, with its standard error", folds);
  return plot.figure("Cross-validation",
                     fmt::format("{}. The best C is {:.4g}.", what, path.points[path.best].c));
}

std::string path_figure(const Model& model, const Path& path) {
  if (model.coefficients.empty() || std::ranges::any_of(path.points, [](const PathPoint& point) {
        return point.coefficients.empty();
      })) {
    return "";
  }
  const auto mean = [](const PathPoint& point, std::size_t index) {
    double sum = 0;
    for (const std::vector<double>& fold : point.coefficients) sum += fold[index];
    return sum / point.coefficients.size();
  };
  // Ranked at the chosen C; those that are zero there, by the weakest penalty.
  std::vector<std::size_t> order(model.coefficients.size());
  std::iota(order.begin(), order.end(), 0);
  const std::size_t drawn = std::min<std::size_t>(order.size(), 4 * Plot::kColours);
  std::ranges::partial_sort(order, order.begin() + drawn, std::greater(), [&](std::size_t index) {
    return std::pair(std::abs(model.coefficients[index]),
                     std::abs(mean(path.points.back(), index)));
  });
  std::vector<Point2> points;
  for (std::size_t line = 0; line < drawn; ++line) {
    for (const PathPoint& point : path.points)
      points.push_back({std::log10(point.c), mean(point, order[line])});
  }
  Plot plot = plot_around(points, c_axis(), {"coefficient"});
  mark_best(plot, path);
  const std::size_t length = path.points.size();
  for (int line = static_cast<int>(drawn) - 1; line >= 0; --line) {
    plot.line({&points[line * length], length}, line < Plot::kColours ? line : Plot::kFaint);
  }
  for (int line = 0; line < std::min<int>(drawn, Plot::kColours); ++line) {
    const std::string& feature = model.features[order[line] % model.columns()];
    plot.legend(model.outputs() == 1
                    ? feature
                    : feature + " for " + model.classes[order[line] / model.columns()],
                line);
  }
  return plot.figure(
      "Coefficient path",
      fmt::format("{} {}, as means over the folds. The upright line is the best C.",
                  drawn < order.size() ? "The largest" : "All", counted(drawn, "coefficient")));
}

}  // namespace lrgpu::report
