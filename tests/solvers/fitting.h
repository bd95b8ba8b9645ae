// Small tables, and a fixture that fits them on each device.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <memory>
#include <random>
#include <vector>

#include "host/synthetic/synthetic.h"
#include "host/train/train.h"
#include "tests/backend/devices.h"

namespace lrgpu::test {

inline const double kLn3 = std::log(3.0);

struct Table {
  std::int64_t columns = 1;
  std::vector<double> x;  // row-major
  std::vector<std::int32_t> y;
  int classes = 2;
  std::vector<double> weights, offsets;

  std::int64_t rows() const { return std::ssize(y); }
  double& at(std::int64_t row, std::int64_t column) { return x[row * columns + column]; }

  DataView view() const {
    return {MatrixView::dense(x.data(), rows(), columns), y.data(), classes,
            weights.empty() ? nullptr : weights.data(), offsets.empty() ? nullptr : offsets.data()};
  }

  void add_row(const Table& from, std::int64_t row) {
    const std::vector<double> values(from.x.begin() + row * columns,
                                     from.x.begin() + (row + 1) * columns);
    x.insert(x.end(), values.begin(), values.end());
    y.push_back(from.y[row]);
  }

  Table repeated(int times) const {
    Table table{.columns = columns, .classes = classes};
    for (std::int64_t i = 0; i < times * rows(); ++i) table.add_row(*this, i % rows());
    return table;
  }

  // value(row) gives the new last column.
  template <class Value>
  Table with_column(const Value& value) const {
    Table table = *this;
    ++table.columns;
    table.x.clear();
    for (std::int64_t i = 0; i < rows(); ++i) {
      table.x.insert(table.x.end(), x.begin() + i * columns, x.begin() + (i + 1) * columns);
      table.x.push_back(value(i));
    }
    return table;
  }
};

// Without a penalty, w = 2 ln 3 and b = -ln 3.
inline Table eight_rows(double scale = 1, double shift = 0) {
  Table table{.x = {0, 0, 0, 0, 1, 1, 1, 1}, .y = {0, 0, 0, 1, 0, 1, 1, 1}};
  for (double& value : table.x) value = value * scale + shift;
  return table;
}

// A third of the values are zero, and the labels follow a noisy linear rule.
inline Table random_table(std::int64_t rows, std::int64_t columns, int classes, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal;
  std::vector<double> truth(classes * columns);
  for (double& value : truth) value = normal(random) / std::sqrt(columns);
  Table table{.columns = columns, .classes = classes};
  for (std::int64_t i = 0; i < rows; ++i) {
    for (std::int64_t j = 0; j < columns; ++j)
      table.x.push_back(random() % 3 == 0 ? 0 : normal(random));
    std::vector<double> z(classes);
    for (int k = 0; k < classes; ++k) {
      z[k] = 1.5 * normal(random);
      for (std::int64_t j = 0; j < columns; ++j) z[k] += truth[k * columns + j] * table.at(i, j);
    }
    table.y.push_back(static_cast<int>(std::ranges::max_element(z) - z.begin()));
  }
  return table;
}

// A table's rows in CSR, its columns `spacing` apart.
struct SparseTable {
  explicit SparseTable(const Table& table, int spacing = 1) : data(table.view()) {
    for (std::size_t at = 0; at < table.x.size(); ++at) {
      if (table.x[at] != 0) {
        values.push_back(table.x[at]);
        indices.push_back(static_cast<int>(at % table.columns) * spacing);
      }
      if ((at + 1) % table.columns == 0) starts.push_back(std::ssize(values));
    }
    data.x = MatrixView::csr(values.data(), indices.data(), starts.data(), table.rows(),
                             table.columns * spacing);
  }

  std::vector<double> values;
  std::vector<std::int32_t> indices;
  std::vector<std::int64_t> starts{0};
  DataView data;
};

inline std::unique_ptr<RowBuffer> generate(const SyntheticSpec& spec) {
  auto rows = std::make_unique<RowBuffer>();
  rows->assign(*make_synthetic(spec), {0, spec.rows}, 0);
  return rows;
}

inline void expect_near(std::span<const double> actual, std::span<const double> expected,
                        double error) {
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) EXPECT_NEAR(actual[i], expected[i], error) << i;
}

// A model's objective, and the largest violation of the conditions for an optimum, both by the
// reference back end.
struct Audit {
  double objective = 0, violation = 0;
};

inline Audit audit(const DataView& data, const Model& model) {
  const ViewSource source(data);
  const auto engine = open_engine({.device = Device::reference});
  const auto rows = engine->make_backend();
  rows->load(source, {0, data.x.rows});
  double weight = 0;
  for (const double part : rows->label_sums().class_weights) weight += part;
  const std::vector<double> theta = to_theta(model);
  std::vector<double> gradient(theta.size());
  Evaluation evaluation{theta.data(), gradient.data()};
  rows->evaluate({&evaluation, 1}, Arithmetic::float64);

  Audit result{evaluation.trained.loss / weight};
  for (std::size_t i = 0; i < theta.size(); ++i) {
    const bool intercept = (i + 1) % (data.x.columns + 1) == 0;
    if (intercept && !model.has_intercept) continue;
    const double l1 = intercept ? 0 : model.l1, l2 = intercept ? 0 : model.l2;
    const double slope = gradient[i] / weight + l2 * theta[i];
    result.objective += l2 / 2 * theta[i] * theta[i] + l1 * std::abs(theta[i]);
    result.violation =
        std::max(result.violation, theta[i] == 0 ? std::abs(slope) - l1
                                                 : std::abs(slope + std::copysign(l1, theta[i])));
  }
  return result;
}

class FitsOnDevice : public OnDevice {
 protected:
  static Options placed(Options options) {
    options.resources.device = resources().device;
    options.resources.kernel = resources().kernel;
    return options;
  }
  static Fit fit(const DataView& data, const Options& options = {}) {
    return train(data, placed(options));
  }
  static Fit fit(const Table& table, const Options& options = {}) {
    return fit(table.view(), options);
  }
  static Model converged(const Table& table, const Options& options = {}) {
    const Fit result = fit(table, options);
    EXPECT_EQ(result.model.status, Status::converged);
    return result.model;
  }

  static std::vector<double> probabilities(const Model& model, const DataView& data,
                                           Prediction what = Prediction::probabilities) {
    std::vector<double> out(data.x.rows * model.classes.size());
    predict(model, data, what, out.data(), resources());
    return out;
  }

  // The reference and the emulation get fewer rows, but still enough to be sampled.
  static bool slow() { return gpu_is_emulated() || resources().device == Device::reference; }
  static std::int64_t rows_for_speed(std::int64_t rows) { return slow() ? 24'000 : rows; }
};

}  // namespace lrgpu::test
