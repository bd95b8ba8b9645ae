#include "host/train/column_view.h"

#include <algorithm>
#include <cmath>

#include "host/backend/distributed.h"
#include "host/backend/streamed.h"
#include "host/cpu/host_backend.h"
#include "host/fit/sampling.h"
#include "host/support/memory.h"
#include "host/support/ranks.h"

namespace lrgpu {

ColumnView::ColumnView(const RowSource& source, const Options& options)
    : source_(source), shape_(source.shape()) {
  Communicator* ranks = options.resources.communicator;
  const Shape total = total_shape(shape_, ranks);
  const auto on_device = gather_values(ranks, source.in_memory().x.memory);
  if (std::ranges::count(on_device, Memory::device) > 0 || total.rows == 0) return;

  const bool narrows = options.precision == Precision::float32 && total.element == Element::float64;
  if (narrows) shape_.element = Element::float32;
  if (total.sparse) {
    if (total.entries < 4 * total.columns && total.columns > 1024 && options.solver != Solver::gd) {
      find_used_columns(ranks);
    }
  } else if (options.intercept && options.solver != Solver::gd && (narrows || is_small(total))) {
    find_shift(options, narrows ? 4 : 1e3);
    if (!shift_.empty() && options.precision != Precision::float32)
      shape_.element = Element::float64;
  }
}

void ColumnView::find_shift(const Options& options, double ratio) {
  const std::unique_ptr<Engine> cpu = open_host_engine(Device::cpu, options.resources.threads);
  const auto rows =
      distribute(stream_rows(source_, *cpu, *cpu, 1, 0), options.resources.communicator);
  const ColumnStats pilot = RowSet(pick_evenly(*rows, 512)).columns();
  for (std::int64_t j = 0; j < shape_.columns; ++j) {
    if (pilot.variance[j] > 0 && std::abs(pilot.mean[j]) > ratio * std::sqrt(pilot.variance[j])) {
      shift_.resize(shape_.columns);
      shift_[j] = pilot.mean[j];
    }
  }
}

void ColumnView::find_used_columns(Communicator* ranks) {
  constexpr std::int64_t kRows = 1 << 14;
  require_host_bytes(5.0 * shape_.columns, "the list of columns");
  std::vector<std::uint8_t> used(shape_.columns);
  used[0] = 1;  // so that some column is kept
  std::vector<std::int32_t> indices;
  for (std::int64_t first = 0; first < shape_.rows; first += kRows) {
    const RowRange rows{first, std::min(kRows, shape_.rows - first)};
    indices.resize(source_.shape_of(rows).entries);
    source_.read(rows, {.column_indices = indices.data()});
    for (const std::int32_t j : indices) used[j] = 1;
  }
  unite_over(ranks, used);
  if (2 * std::ranges::count(used, 1) > shape_.columns) return;
  position_.assign(shape_.columns, -1);
  for (std::int32_t j = 0; j < shape_.columns; ++j) {
    if (used[j] == 0) continue;
    position_[j] = static_cast<std::int32_t>(kept_.size());
    kept_.push_back(j);
  }
  shape_.columns = std::ssize(kept_);
}

DataView ColumnView::unchanged(DataView view) const {
  if (changes()) view.x = {};
  return view;
}

void ColumnView::read(RowRange rows, const RowArrays& into) const {
  const Shape from = source_.shape_of(rows);
  const bool converts =
      into.values != nullptr && (!shift_.empty() || shape_.element != from.element);
  Buffer<std::byte> stored(converts ? from.entries * size_of(from.element) : 0);
  RowArrays own = into;
  if (converts) own.values = stored.data();
  source_.read(rows, own);

  for (std::int64_t e = 0; !kept_.empty() && into.column_indices != nullptr && e < from.entries;
       ++e) {
    into.column_indices[e] = position_[into.column_indices[e]];
  }
  if (!converts) return;
  with_element(from.element, [&]<class From>(From) {
    with_element(shape_.element, [&]<class To>(To) {
      const auto* in = static_cast<const From*>(own.values);
      auto* out = static_cast<To*>(into.values);
      if (shift_.empty()) return static_cast<void>(std::copy_n(in, from.entries, out));
      for (std::int64_t i = 0; i < rows.count; ++i) {
        for (const double shift : shift_) *out++ = static_cast<To>(*in++ - shift);
      }
    });
  });
}

std::vector<std::int64_t> ColumnView::solver_columns(std::span<const std::int64_t> columns) const {
  std::vector<std::int64_t> own;
  for (const std::int64_t j : columns) {
    if (j < 0 || j >= source_.shape().columns)
      throw UsageError("a baseline column is out of range");
    if (const std::int64_t at = kept_.empty() ? j : position_[j]; at >= 0) own.push_back(at);
  }
  return own;
}

std::vector<OneHotGroup> ColumnView::solver_groups(std::span<const OneHotGroup> groups) const {
  std::vector<OneHotGroup> own;
  const auto kept_before = [&](std::int64_t j) {
    return kept_.empty() ? j : std::ranges::lower_bound(kept_, j) - kept_.begin();
  };
  for (std::int64_t end = 0; const auto [first, count] : groups) {
    if (first < end || count < 0 || first + count > source_.shape().columns) {
      throw UsageError("one-hot groups must be ascending runs of the data's columns");
    }
    end = first + count;
    own.push_back({kept_before(first), kept_before(end) - kept_before(first)});
  }
  return own;
}

std::vector<double> ColumnView::without_shift(std::span<const double> theta) const {
  std::vector<double> own(theta.begin(), theta.end());
  for (std::size_t first = 0; first < own.size(); first += shape_.columns + 1) {
    for (std::size_t j = 0; j < shift_.size(); ++j)
      own[first + shape_.columns] -= shift_[j] * own[first + j];
  }
  return own;
}

std::vector<double> ColumnView::to_solver(std::span<const double> theta) const {
  const std::int64_t columns = source_.shape().columns;
  std::vector<double> own;
  for (std::size_t first = 0; first < theta.size(); first += columns + 1) {
    double intercept = theta[first + columns];
    for (std::int64_t j = 0; j < shape_.columns; ++j) {
      own.push_back(theta[first + source_column(j)]);
      if (!shift_.empty()) intercept += shift_[j] * own.back();
    }
    own.push_back(intercept);
  }
  return own;
}

void ColumnView::to_source(std::span<const double> values, std::vector<double>& coefficients,
                           std::vector<double>& intercepts) const {
  const std::int64_t columns = source_.shape().columns;
  coefficients.assign(shape_.outputs() * columns, 0);
  intercepts.clear();
  for (int k = 0; k < shape_.outputs(); ++k, values = values.subspan(shape_.columns + 1)) {
    for (std::int64_t j = 0; j < shape_.columns; ++j) {
      coefficients[k * columns + source_column(j)] = values[j] + 0.0;  // no negative zero
    }
    intercepts.push_back(values[shape_.columns] + 0.0);
  }
}

}  // namespace lrgpu
