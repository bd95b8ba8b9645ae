#include "host/fit/problem.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lrgpu {
namespace {

// A sample of r rows a column gives a Hessian that shrinks the gap about r-fold a pass.
constexpr std::int64_t kRowsPerColumn = 40;
constexpr std::int64_t kFewestRowsPerColumn = 8;
constexpr std::int64_t kSmallestSample = 2000;
// With fewer, the rare levels of a table are fitted so badly that it takes two more passes.
constexpr std::int64_t kRowsForRareLevels = 16'000;
constexpr std::int64_t kPilotRows = 4096;
// Past this, a Hessian takes over 130 MB, and its Gram matrix as long as hundreds of passes.
constexpr std::int64_t kMostFactoredColumns = 4096;

bool penalised(const Options& options) {
  return options.l1.value_or(0) > 0 || options.l2.value_or(0) > 0 || options.c ||
         options.cross_validation;
}

bool should_factor(const Shape& shape, const Options& options) {
  if (options.inference && !penalised(options)) return true;
  if (shape.columns > kMostFactoredColumns) return false;
  if (!shape.sparse || !penalised(options)) return true;  // only a factor finds aliased columns
  const auto columns = static_cast<double>(shape.columns);
  const double gram_work =
      std::min<double>(shape.rows, kRowsPerColumn * columns) * columns * columns;
  return gram_work <= std::max(3e8, 3000.0 * shape.entries);
}

LabelSums checked_labels(Backend& rows) {
  LabelSums labels = rows.label_sums();
  if (labels.bad_rows > 0) {
    throw Error(std::to_string(static_cast<std::int64_t>(labels.bad_rows)) +
                " rows have a label out of range, a negative weight, or a weight or offset that is"
                " not finite");
  }
  const std::vector<double>& weights = labels.class_weights;
  const auto present = std::ranges::count_if(weights, [](double weight) { return weight > 0; });
  if (rows.shape().rows == 0) throw Error("there are no rows to fit");
  if (present == 0) throw Error("every row's weight is zero");
  if (present == 1) throw Error("the rows hold only one class; a fit needs at least two classes");
  if (present < std::ssize(weights)) {
    const auto absent = std::ranges::find(weights, 0.0) - weights.begin();
    throw Error("class " + std::to_string(absent + 1) + " of " + std::to_string(weights.size()) +
                " has no rows, or only rows of weight zero");
  }
  if (!(std::accumulate(weights.begin(), weights.end(), 0.0) < 1e280)) {
    throw Error("the weights are too large to add up");
  }
  return labels;
}

// Rows far from the mean (rare levels, outliers) and rows of rare classes carry most of the
// curvature. A uniform sample misses them, and then hundreds of passes are needed. So half of the
// sample goes by squared distance from the mean, and half evenly to the classes.
SampleRule sample_rule(const ColumnStats& pilot, const LabelSums& labels, double total_weight,
                       double rows, std::uint64_t seed) {
  const auto varying = std::ranges::count_if(pilot.variance, [](double v) { return v > 0; });
  const double chance = rows / 2 / total_weight;
  SampleRule rule{.centre = pilot.mean, .seed = seed};
  for (std::size_t j = 0; j < pilot.mean.size(); ++j) {
    // Every row is kept that differs in a column which is constant in the pilot.
    const double spread = pilot.variance[j] > 0 ? std::sqrt(varying * pilot.variance[j])
                                                : std::max(1e-6 * std::abs(pilot.mean[j]), 1e-15);
    rule.scale.push_back(std::sqrt(chance) / spread);
  }
  for (const double weight : labels.class_weights) {
    rule.class_chance.push_back(rows / 2 / (weight * std::ssize(labels.class_weights)));
  }
  return rule;
}

bool outside_float32(double square) { return square > 1e20 || (square > 0 && square < 1e-20); }

}  // namespace

const ColumnStats& Level::columns() {
  if (!columns_) columns_ = measure_columns(*rows_, passes_);
  return *columns_;
}

const std::vector<OneHotGroup>& Level::fields() {
  if (!fields_) fields_ = find_fields(*rows_, columns(), passes_);
  return *fields_;
}

double Level::evaluation_seconds() const {
  const auto products = static_cast<double>(shape_.entries) * shape_.outputs();
  return 5e-6 + std::max(shape_.matrix_bytes() / 50e9, products * (shape_.sparse ? 4e-10 : 2e-11));
}

bool is_small(const Shape& shape) { return shape.rows <= 10'000 || shape.entries <= 100'000; }

ColumnStats measure_pilot(Backend& rows, std::int64_t most) {
  const std::int64_t total = rows.shape().rows, count = std::min(total, most);
  std::vector<std::int64_t> picked(count);
  for (std::int64_t i = 0; i < count; ++i) {
    const RowRange stratum = share(total, i, count);
    picked[i] = stratum.first + static_cast<std::int64_t>(row_uniform(0, i) * stratum.count);
  }
  return Level(rows.pick(picked)).columns();
}

Problem::Problem(Backend& rows, const Options& options)
    : options(options),
      shape(rows.shape()),
      labels(checked_labels(rows)),
      total_weight(std::accumulate(labels.class_weights.begin(), labels.class_weights.end(), 0.0)),
      factored(should_factor(shape, options)),
      host_space_(make_host_space(options.resources.threads)),
      vectors(!factored && rows.vectors() != nullptr ? *rows.vectors() : *host_space_, shape),
      host_vectors(*host_space_, shape) {
  levels.emplace_back(rows);
  if (factored && !is_small(shape) && options.solver != Solver::gd) draw_samples();
  // Rows with values that are not finite are in every sample, so this checks the whole matrix.
  columns = &levels.back().columns();

  std::vector<double> mean_square(shape.columns);
  for (std::int64_t j = 0; j < shape.columns; ++j) mean_square[j] = columns->mean_square(j);
  const bool extreme = std::ranges::any_of(mean_square, outside_float32) ||
                       outside_float32(std::pow(total_weight / shape.rows, 2));
  const bool wide = shape.element == Element::float64 || extreme ||
                    options.precision == Precision::float64 ||
                    (options.precision == Precision::automatic && is_small(shape));
  arithmetic = gram_arithmetic = wide ? Arithmetic::float64 : Arithmetic::float32;
  gram_centre = options.intercept ? columns->mean : std::vector<double>(shape.columns);

  set_mean_squares(mean_square);
  host_variance_ = vectors.spread(columns->variance, 0);
  variance_ = vectors.upload(host_variance_);
  set_units(options.standardize ? all().columns().deviations()
                                : std::vector<double>(shape.columns, 1));
}

Problem::~Problem() {
  while (!levels.empty()) levels.pop_back();  // a sample must not outlive its rows
}

void Problem::draw_samples() {
  Backend& rows = all().pass(0);
  const std::int64_t fewest = std::max(kFewestRowsPerColumn * side(), kSmallestSample);
  std::int64_t size = std::max(
      {shape.rows / 16, kRowsPerColumn * side(), std::min(shape.rows / 4, kRowsForRareLevels)});
  // A third of the rows is nearly as good as half of them, and wide data pays dearly for each.
  const std::int64_t most = std::clamp(2 * fewest, shape.rows / 3, shape.rows / 2);
  size = std::min({size, most, rows.sample_limit()});
  if (size < fewest) return;
  const ColumnStats pilot = measure_pilot(rows, kPilotRows);
  do {
    const SampleRule rule =
        sample_rule(pilot, labels, total_weight, size, options.seed + levels.size());
    levels.emplace_back(levels.back().pass().sample(rule));
    // The smallest only has to steer the fit of the one before it.
    const std::int64_t least = std::max(kFewestRowsPerColumn / 2 * side(), kSmallestSample);
    size = size < 2 * fewest ? 0 : std::max(size / 8, least);
  } while (size > 0);
}

std::vector<double> Problem::null_model() const {
  std::vector<double> theta(shape.parameters());
  if (!options.intercept) return theta;
  const int first_class = shape.classes - shape.outputs();
  for (int k = 0; k < shape.outputs(); ++k) {
    theta[k * side() + shape.columns] =
        std::log(labels.class_weights[first_class + k] / labels.class_weights[0]);
  }
  host_vectors.remove_class_mean(theta.data());
  return theta;
}

void Problem::set_units(std::span<const double> units) {
  host_unit_ = vectors.spread(units, 0);
  unit_ = vectors.upload(host_unit_);
}

Penalty Problem::on_host(Penalty penalty) const {
  penalty.unit = host_unit_.data();
  penalty.variance = host_variance_.data();
  return penalty;
}

double Problem::term_size(const double* theta) const {
  return std::sqrt(vectors.run(vector_ops::WeightedSquares{theta, mean_square_.get()}) /
                   shape.outputs());
}

std::vector<std::int64_t> Problem::free_entries() const {
  enum Place : char { kInOrder, kLast, kNowhere };
  std::vector<Place> places(shape.columns, kInOrder);
  for (const std::int64_t j : options.baseline_columns) places[j] = kLast;
  for (const std::int64_t j : held) places[j] = kNowhere;
  std::vector<std::int64_t> entries;
  if (options.intercept) entries.push_back(shape.columns);
  for (const Place wanted : {kInOrder, kLast}) {
    for (std::int64_t j = 0; j < shape.columns; ++j) {
      if (places[j] == wanted) entries.push_back(j);
    }
  }
  return entries;
}

}  // namespace lrgpu
