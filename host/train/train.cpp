// From rows and options to a model and its summary.
#include "host/train/train.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/data/bad_value.h"
#include "host/fit/descent.h"
#include "host/fit/optimum.h"
#include "host/fit/path.h"
#include "host/inference/inference.h"
#include "host/support/memory.h"
#include "host/train/column_view.h"
#include "host/train/placement.h"
#include "host/train/row_adjustments.h"

namespace lrgpu {
namespace {

// Softmax is the same for any vector added to every class. Without a penalty the first class is
// held at zero; with one, only the intercepts are undecided, and they sum to zero.
void fix_softmax(std::vector<double>& coefficients, std::vector<double>& intercepts,
                 bool penalised) {
  const std::size_t classes = intercepts.size(), columns = coefficients.size() / classes;
  if (classes == 1) return;
  const double common =
      penalised ? std::reduce(intercepts.begin(), intercepts.end()) / classes : intercepts[0];
  for (double& intercept : intercepts) intercept -= common;
  for (std::size_t i = coefficients.size(); !penalised && i-- > 0;) {
    coefficients[i] -= coefficients[i % columns];
  }
}

class Training {
 public:
  Training(const RowSource& source, Options options)
      : source_(source),
        options_(std::move(options)),
        adjusted_(adjust_rows(source, options_)),
        columns_(adjusted_ ? *adjusted_ : source, options_),
        placement_(columns_, options_),
        load_seconds_(clock_.seconds()),
        monitor_(options_, [this](std::vector<double> theta) {
          return to_model({.theta = std::move(theta), .status = Status::interrupted});
        }) {
    options_.baseline_columns = columns_.solver_columns(options_.baseline_columns);
    options_.resources.device = placement_.all_on_gpus ? Device::gpu : Device::cpu;
  }

  Fit run() {
    Problem problem(*placement_.rows, options_);
    Summary summary;
    Solution solution = solve(problem, summary);
    Model model = to_model(solution);
    for (const std::int64_t j : problem.held) model.aliased.push_back(columns_.source_column(j));
    if (options_.inference && solution.status == Status::converged && model.l1 + model.l2 == 0) {
      columns_.to_source(standard_errors(problem, solution.theta, columns_.shift()), false,
                         model.standard_errors, model.intercept_standard_errors);
      summary.inference = deviances(problem, solution);
    }
    describe(problem, solution, summary);
    return {std::move(model), std::move(summary)};
  }

 private:
  // Empty if none was given.
  std::vector<double> initial_theta(const Problem& problem) const {
    const Shape shape = source_.shape();
    std::vector<double> theta;
    if (options_.start_at_ones) theta.assign(shape.parameters(), 1);
    if (options_.initial) {
      theta = to_theta(*options_.initial);
      if (std::ssize(theta) != shape.parameters() ||
          options_.initial->outputs() != shape.outputs()) {
        throw Error("the initial model has other columns or classes than the data");
      }
      if (!std::ranges::all_of(theta, [](double v) { return std::isfinite(v); })) {
        throw Error("the initial model holds a value that is not finite");
      }
    }
    theta = columns_.to_solver(theta);
    for (std::size_t first = 0; first < theta.size(); first += problem.side()) {
      double& intercept = theta[first + problem.shape.columns];
      // Ones are ones on the scale that gd works in.
      if (options_.start_at_ones && options_.standardize && options_.solver == Solver::gd) {
        const std::vector<double> units = problem.columns->deviations();
        for (std::size_t j = 0; j < units.size(); ++j) {
          theta[first + j] = 1 / units[j];
          intercept -= problem.columns->mean[j] / units[j];
        }
      }
      if (!options_.intercept) intercept = 0;
    }
    return theta;
  }

  Solution solve(Problem& problem, Summary& summary) {
    if (options_.cross_validation) {
      Solution solution = cross_validate(problem, summary.path.emplace(), monitor_);
      for (PathPoint& point : summary.path->points) {
        point.intercepts.resize(point.coefficients.size());
        for (std::size_t fold = 0; fold < point.coefficients.size(); ++fold) {
          const std::vector<double> theta = std::move(point.coefficients[fold]);
          columns_.to_source(theta, true, point.coefficients[fold], point.intercepts[fold]);
          fix_softmax(point.coefficients[fold], point.intercepts[fold], true);
        }
      }
      return solution;
    }
    const Penalty penalty = options_.c
                                ? penalty_for(problem, *options_.c, problem.total_weight)
                                : problem.penalty(options_.l1.value_or(0), options_.l2.value_or(0));
    std::vector<double> initial = initial_theta(problem);
    if (options_.solver == Solver::gd) {
      initial.resize(problem.shape.parameters());
      return descend(problem, penalty, std::move(initial), monitor_);
    }
    if (penalty.l1 + penalty.l2 > 0) {
      return find_optimum(problem, penalty, initial, Goal::of(problem), &monitor_);
    }
    const bool may_penalise = !options_.l2 && !options_.c && !options_.inference;
    return fit_unpenalised(problem, initial, may_penalise, monitor_);
  }

  Model to_model(const Solution& solution) const {
    const Shape shape = source_.shape();
    Model model{.has_intercept = options_.intercept,
                .status = solution.status,
                .l1 = solution.l1,
                .l2 = solution.l2,
                .separation = solution.separation};
    for (int k = 0; k < shape.classes; ++k) model.classes.push_back(std::to_string(k));
    model.features.reserve(shape.columns);
    for (std::int64_t j = 1; j <= shape.columns; ++j)
      model.features.push_back("c" + std::to_string(j));
    columns_.to_source(solution.theta, true, model.coefficients, model.intercepts);
    if (options_.solver != Solver::gd && !solution.solver.empty()) {
      fix_softmax(model.coefficients, model.intercepts, solution.l1 + solution.l2 > 0);
    }
    if (model.separation) {
      for (std::int64_t& j : model.separation->columns) j = columns_.source_column(j);
    }
    return model;
  }

  void describe(Problem& problem, const Solution& solution, Summary& summary) {
    const Device device = placement_.engine->device();
    const Communicator* ranks = options_.resources.communicator;
    const bool wide = solution.arithmetic == Arithmetic::float64 || device == Device::reference ||
                      (device == Device::cpu && problem.shape.sparse);
    summary.status = solution.status;
    summary.device = device == Device::gpu ? "gpu" : device == Device::cpu ? "cpu" : "reference";
    summary.kernel = placement_.rows->kernel_name();
    summary.solver = solution.solver;
    summary.precision = wide ? "double" : "single";
    summary.why_no_gpu = placement_.why_no_gpu;
    summary.streamed = placement_.streamed;
    summary.ranks = ranks != nullptr ? ranks->size() : 1;
    summary.rows = problem.shape.rows;
    summary.columns = source_.shape().columns;
    summary.total_weight = problem.total_weight;
    summary.iterations = solution.iterations;
    summary.passes = problem.all().passes();
    summary.objective = solution.objective;
    summary.log_loss = solution.score.loss / problem.total_weight;
    summary.accuracy = 1 - solution.score.errors / problem.total_weight;
    summary.gap = solution.gap;
    summary.learning_rate = solution.learning_rate;
    summary.history = std::move(monitor_.history);
    summary.load_seconds = load_seconds_;
    summary.fit_seconds = monitor_.seconds();
  }

  Stopwatch clock_;
  const RowSource& source_;
  Options options_;
  std::unique_ptr<RowSource> adjusted_;
  ColumnView columns_;
  Placement placement_;
  double load_seconds_;
  Monitor monitor_;
};

}  // namespace

std::vector<double> to_theta(const Model& model) {
  const std::size_t outputs = model.intercepts.size();
  if (std::cmp_not_equal(outputs, model.outputs()) || model.classes.size() < 2 ||
      model.coefficients.size() != outputs * model.features.size()) {
    throw Error("the model's coefficients do not match its classes and features");
  }
  std::vector<double> theta;
  for (std::size_t k = 0; k < outputs; ++k) {
    const auto first = model.coefficients.begin() + k * model.columns();
    theta.insert(theta.end(), first, first + model.columns());
    theta.push_back(model.intercepts[k]);
  }
  return theta;
}

Fit train(const RowSource& source, const Options& options) {
  check_options(options);
  const Shape shape = source.shape();
  if (!shape.has_labels && shape.rows > 0) throw Error("the rows have no labels");
  require_host_bytes(8.0 * shape.parameters() + 32.0 * shape.columns, "the model");
  try {
    Fit fit;
    const std::string why_no_gpu = with_cpu_fallback(options.resources, [&](const Resources& own) {
      Options placed = options;
      placed.resources = own;
      fit = Training(source, std::move(placed)).run();
    });
    if (!why_no_gpu.empty()) fit.summary.why_no_gpu = why_no_gpu;
    return fit;
  } catch (const UnusableColumn&) {
    const bool narrowed = options.precision == Precision::float32;
    throw_first_bad_value(source, {0, shape.rows}, narrowed ? 3e38 : 1e140,
                          options.resources.communicator);
    throw;
  } catch (const std::bad_alloc&) {
    throw MemoryError("out of memory");
  }
}

Fit train(const DataView& data, const Options& options) {
  return train(ViewSource(data, options.resources.threads), options);
}

}  // namespace lrgpu
