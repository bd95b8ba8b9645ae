// Plain float64 loops on one thread. They share no arithmetic with the fast back ends, so that
// they can catch those back ends' mistakes.
#include <algorithm>
#include <cmath>

#include "host/cpu/host_backend.h"

namespace lrgpu {
namespace {

// Carries its rounding error along (Neumaier), so that a billion terms are as exact as ten.
class ExactSum {
 public:
  void add(double term) {
    const double sum = sum_ + term;
    lost_ += std::abs(sum_) >= std::abs(term) ? (sum_ - sum) + term : (term - sum) + sum_;
    sum_ = sum;
  }
  double value() const { return sum_ + lost_; }

 private:
  double sum_ = 0;
  double lost_ = 0;
};

// The natural logarithm of each class's probability.
std::vector<double> log_probabilities(std::vector<double> z) {
  const auto top = std::ranges::max_element(z);
  const double largest = *top;
  double others = 0;
  for (const double& margin : z) others += &margin == &*top ? 0 : std::exp(margin - largest);
  for (double& margin : z) margin = margin - largest - std::log1p(others);
  return z;
}

class ReferenceBackend final : public HostBackend {
 public:
  ReferenceBackend() : HostBackend(1) {}

  std::string kernel_name() const override { return "loops"; }

  LabelSums label_sums() override {
    LabelSums sums{std::vector<double>(shape_.classes),
                   std::vector<double>(shape_.has_folds ? kMostFolds + 1 : 0)};
    for (std::int64_t i = 0; i < shape_.rows; ++i) {
      sums.class_weights[label(i)] += rows_.weight(i);
      if (shape_.has_folds) sums.fold_weights[rows_.data.folds[i]] += rows_.weight(i);
    }
    return sums;
  }

  void evaluate(std::span<Evaluation> models, Arithmetic /*arithmetic*/) override {
    for (Evaluation& model : models) {
      std::vector<ExactSum> gradient(shape_.parameters());
      ExactSum trained_loss, held_loss;
      model.trained = model.held = {};
      for (std::int64_t i = 0; i < shape_.rows; ++i) {
        const std::vector<double> z = margins(i, model.theta, true), log_p = log_probabilities(z);
        const double weight = rows_.weight(i);
        const bool held = rows_.in_fold(i, model.held_out);
        const auto predicted =
            shape_.classes == 2 ? (z[1] >= 0 ? 1 : 0) : std::ranges::max_element(z) - z.begin();
        (held ? held_loss : trained_loss).add(-weight * log_p[label(i)]);
        (held ? model.held : model.trained).errors += predicted == label(i) ? 0 : weight;
        for (int output = 0; output < shape_.outputs() && !held; ++output) {
          const int k = class_of(output);
          const double residual = k == label(i) ? std::expm1(log_p[k]) : std::exp(log_p[k]);
          ExactSum* line = &gradient[output * side()];
          each_value(i, [&](std::int64_t j, double x) { line[j].add(weight * residual * x); });
          line[shape_.columns].add(weight * residual);
        }
      }
      model.trained.loss = trained_loss.value();
      model.held.loss = held_loss.value();
      std::ranges::transform(gradient, model.gradient, &ExactSum::value);
    }
  }

  ColumnSums column_sums(std::span<const double> centre) override {
    ColumnSums sums = ColumnSums::zeros(shape_);
    for (std::int64_t i = 0; i < shape_.rows; ++i) {
      const double weight = rows_.weight(i);
      each_value(i, [&](std::int64_t j, double x) {
        if (x == 0) return;
        sums.weights[j] += weight;
        sums.deviations[j] += weight * (x - centre[j]);
        sums.squares[j] += weight * ((x - centre[j]) * (x - centre[j]));
        if (weight == 0) return;
        sums.signs[label(i) * shape_.columns + j] |=
            x > 0 ? ColumnSums::kPositive : ColumnSums::kNegative;
      });
    }
    return sums;
  }

  std::vector<double> gram(const Point& point, std::span<const ClassPair> pairs,
                           std::span<const double> centre, Arithmetic /*arithmetic*/) override {
    constexpr std::int64_t kBlockRows = 256;  // two levels of sums keep rounding small
    std::vector<double> total(pairs.size() * side() * side()), block(total);
    for (std::int64_t i = 0; i < shape_.rows; ++i) {
      const std::vector<double> u = centred(i, centre);
      const std::vector<double> log_p =
          log_probabilities(margins(i, point.theta.data(), point.with_offsets));
      double* line = block.data();
      for (const ClassPair& pair : pairs) {
        const double h = curvature(i, point, log_p, pair);
        for (std::int64_t a = 0; a < side(); ++a, line += side()) {
          const double factor = h * u[a];
          for (std::int64_t b = 0; b <= a; ++b) line[b] += factor * u[b];
        }
      }
      if ((i + 1) % kBlockRows != 0 && i + 1 != shape_.rows) continue;
      for (std::size_t at = 0; at < total.size(); ++at) total[at] += std::exchange(block[at], 0);
    }
    for (std::size_t first = 0; first < total.size(); first += side() * side()) {
      for (std::int64_t a = 0; a < side(); ++a) {
        for (std::int64_t b = 0; b < a; ++b) {
          total[first + b * side() + a] = total[first + a * side() + b];
        }
      }
    }
    return total;
  }

  std::vector<double> gram_diagonal(const Point& point, std::span<const double> centre) override {
    std::vector<double> diagonal(shape_.parameters()), on_values(diagonal);
    for (std::int64_t i = 0; i < shape_.rows; ++i) {
      const std::vector<double> log_p = log_probabilities(margins(i, point.theta.data(), true));
      for (int k = 0; k < shape_.outputs(); ++k) {
        const double h = curvature(i, point, log_p, {k, k});
        each_value(i, [&](std::int64_t j, double x) {
          diagonal[k * side() + j] += h * (x - centre[j]) * (x - centre[j]);
          on_values[k * side() + j] += h;
        });
        diagonal[k * side() + shape_.columns] += h;
      }
    }
    for (std::int64_t first = 0; first < shape_.parameters(); first += side()) {
      for (std::int64_t j = 0; j < shape_.columns; ++j) {
        const double on_zeros = diagonal[first + shape_.columns] - on_values[first + j];
        diagonal[first + j] += on_zeros * centre[j] * centre[j];
      }
    }
    return diagonal;
  }

  LeadRange lead_range(std::span<const double> direction) override {
    LeadRange range;
    for (std::int64_t i = 0; i < shape_.rows; ++i) {
      const std::vector<double> z = margins(i, direction.data(), false);
      for (int k = 0; k < shape_.classes; ++k) {
        if (k == label(i) || rows_.weight(i) == 0) continue;
        range += {z[label(i)] - z[k], z[label(i)] - z[k]};
      }
    }
    return range;
  }

  void predict(std::span<const double> theta, Prediction what, double* out) override {
    for (std::int64_t i = 0; i < shape_.rows; ++i) {
      const std::vector<double> z = margins(i, theta.data(), true);
      if (what == Prediction::margins) {
        out = std::copy(z.begin() + class_of(0), z.end(), out);
        continue;
      }
      const bool finite =
          std::ranges::all_of(z, [](double margin) { return std::isfinite(margin); });
      for (const double log_p : log_probabilities(z)) {
        *out++ = !finite ? NAN : what == Prediction::probabilities ? std::exp(log_p) : log_p;
      }
    }
  }

 private:
  std::vector<Chosen> choose(const SampleRule& rule) const override {
    std::vector<Chosen> chosen;
    for (std::int64_t i = 0; i < shape_.rows; ++i) {
      const std::vector<double> u = centred(i, rule.centre);
      double distance = 0;
      for (std::int64_t j = 0; j < shape_.columns; ++j) {
        distance += (rule.scale[j] * u[j]) * (rule.scale[j] * u[j]);
      }
      const double weight =
          sampled_weight(rows_.weight(i), distance, rule.class_chance[label(i)],
                         row_uniform(rule.seed, rule.first_row + rows_.number(i)));
      if (weight >= 0) chosen.push_back({i, weight});
    }
    return chosen;
  }

  std::unique_ptr<HostBackend> make_empty() const override { return make_reference_backend(); }

  std::int64_t side() const { return shape_.columns + 1; }
  int label(std::int64_t i) const { return rows_.data.labels[i]; }
  int class_of(int output) const { return shape_.classes == 2 ? 1 : output; }

  // Calls visit(column, value) for each stored value of a row.
  template <class Visit>
  void each_value(std::int64_t i, const Visit& visit) const {
    with_element(shape_.element, [&]<class T>(T) {
      if (shape_.sparse) {
        const SparseRow<T> row = rows_.sparse<T>(i);
        for (std::int64_t e = 0; e < row.size; ++e) visit(row.columns[e], row.values[e]);
      } else {
        const T* row = rows_.dense<T>(i);
        for (std::int64_t j = 0; j < shape_.columns; ++j) visit(j, row[j]);
      }
    });
  }

  // One a class.
  std::vector<double> margins(std::int64_t i, const double* theta, bool with_offsets) const {
    std::vector<double> z(shape_.classes);
    for (int output = 0; output < shape_.outputs(); ++output, theta += side()) {
      double sum = theta[shape_.columns];
      each_value(i, [&](std::int64_t j, double x) { sum += x * theta[j]; });
      if (with_offsets && shape_.has_offsets) {
        sum += rows_.data.offsets[i * shape_.outputs() + output];
      }
      z[class_of(output)] = sum;
    }
    return z;
  }

  std::vector<double> centred(std::int64_t i, std::span<const double> centre) const {
    std::vector<double> u(side(), 1);
    for (std::int64_t j = 0; j < shape_.columns; ++j) u[j] = -centre[j];
    each_value(i, [&](std::int64_t j, double x) { u[j] += x; });
    return u;
  }

  double curvature(std::int64_t i, const Point& point, std::span<const double> log_p,
                   ClassPair pair) const {
    if (rows_.in_fold(i, point.held_out)) return 0;
    const double log_k = log_p[class_of(pair.k)], log_l = log_p[class_of(pair.l)];
    return -rows_.weight(i) * std::exp(log_k) *
           (pair.k == pair.l ? std::expm1(log_l) : std::exp(log_l));
  }
};

}  // namespace

std::unique_ptr<HostBackend> make_reference_backend() {
  return std::make_unique<ReferenceBackend>();
}

}  // namespace lrgpu
