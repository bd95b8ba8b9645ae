#include "host/cpu/sweep.h"

#include <numeric>

#include "host/cpu/parts.h"

namespace lrgpu {
namespace {

using simd::kSparseGroup;

// The squares of a block's values, as rows of their own.
class SquaredRows {
 public:
  const HostRows& of(const HostRows& rows, RowRange range, Arithmetic arithmetic) {
    const MatrixView& x = rows.data.x;
    with_types(x.element, arithmetic, [&]<class T, class A>(T, A) {
      std::int64_t entries = 0;
      for (std::int64_t i = range.first; i < range.end(); ++i) entries += rows.size(i);
      buffer_.resize({.rows = range.count,
                      .columns = x.columns,
                      .element = element_of<A>,
                      .sparse = x.sparse(),
                      .entries = entries,
                      .has_labels = false});
      const RowArrays to = buffer_.arrays();
      std::int64_t at = 0;
      for (std::int64_t i = range.first; i < range.end(); at += rows.size(i++)) {
        const T* values = x.sparse() ? rows.sparse<T>(i).values : rows.dense<T>(i);
        std::transform(values, values + rows.size(i), static_cast<A*>(to.values) + at,
                       [](A value) { return value * value; });
        if (!x.sparse()) continue;
        to.row_starts[i - range.first] = at;
        std::copy_n(rows.sparse<T>(i).columns, rows.size(i), to.column_indices + at);
      }
    });
    return squared_ = {buffer_.in_memory()};
  }

 private:
  RowBuffer buffer_;
  HostRows squared_;
};

void add_line_totals(const MarginBlock& block, std::int64_t lines, double* totals) {
  for (std::int64_t k = 0; k < lines; ++k) {
    totals[k] += std::reduce(block.line(k), block.line(k) + block.rows.count);
  }
}

}  // namespace

void Sweep::deliver(const simd::LineLayout& layout, const double* sums) const {
  layout.unpack(sums, outputs, false);
  if (!squares.empty()) layout.unpack(sums += layout.size, squares, false);
  deliver_totals(layout.columns, sums + layout.size);
}

void Sweep::deliver_totals(std::int64_t columns, const double* totals) const {
  for (std::size_t k = 0; k < outputs.size(); ++k, ++totals) {
    outputs[k][columns] = *totals;
    if (!squares.empty()) squares[k][columns] = *totals;
  }
  std::copy_n(totals, scalars.size(), scalars.begin());
}

bool Sweeper::divides_outputs(const Shape& shape, std::int64_t outputs) {
  return shape.sparse && shape.entries > 0 && outputs > kSparseGroup &&
         count_pass_parts(shape, outputs * shape.columns, outputs) * kSparseGroup < outputs;
}

void Sweeper::run(const Shape& shape, const HostRows& rows, const HostRows& features,
                  const Sweep& sweep) {
  if (features.data.x.sparse() && divides_outputs(shape, std::ssize(sweep.outputs))) {
    divide_outputs(shape, rows, sweep);
  } else {
    divide_rows(shape, rows, features, sweep);
  }
}

void Sweeper::divide_rows(const Shape& shape, const HostRows& rows, const HostRows& features,
                          const Sweep& sweep) {
  const std::int64_t inputs = std::ssize(sweep.inputs), outputs = std::ssize(sweep.outputs);
  const simd::Coefficients coefficients(rows.data.x, sweep.inputs, sweep.arithmetic);
  const simd::LineLayout layout(features.data.x, outputs, sweep.arithmetic);
  const std::int64_t products = layout.size * (sweep.squares.empty() ? 1 : 2);
  const std::int64_t width = products + outputs + std::ssize(sweep.scalars);
  const std::int64_t block_rows = simd::block_rows(shape, inputs + outputs);
  const double* sums = sum_parts(
      shape.rows, count_pass_parts(shape, width, inputs + outputs), width, threads_, sums_,
      [&](RowRange part, double* to) {
        const RowFunction function = sweep.make_function();
        const std::int64_t stride = std::min(block_rows, part.count);
        Buffer<double> margins(std::max(inputs, outputs) * stride);
        SquaredRows squared;
        for_each_block(part, stride, [&](RowRange range) {
          const MarginBlock block{range, margins.data(), stride};
          if (inputs > 0) simd::margins(rows, range, coefficients, block.values, stride);
          function(block, to + products + outputs);
          add_line_totals(block, outputs, to + products);
          simd::add_transposed(features, range, layout, block.values, stride, to);
          if (sweep.squares.empty()) return;
          simd::add_transposed(squared.of(features, range, layout.arithmetic), {0, range.count},
                               layout, block.values, stride, to + layout.size);
        });
      });
  sweep.deliver(layout, sums);
}

// A group of outputs fills one cache line a column, and all its columns together stay in cache.
void Sweeper::divide_outputs(const Shape& shape, const HostRows& rows, const Sweep& sweep) {
  constexpr std::int64_t kBlockRows = 512;
  const std::int64_t outputs = std::ssize(sweep.outputs);
  const auto count_groups = [](const auto& lines) {
    return (std::ssize(lines) + kSparseGroup - 1) / kSparseGroup;
  };
  const auto group_of = [](const auto& lines, std::int64_t group) {
    const auto rest = std::span(lines).subspan(group * kSparseGroup);
    return rest.first(std::min<std::size_t>(rest.size(), kSparseGroup));
  };
  // The margins of a batch of rows take a few times the memory of the coefficients.
  const std::int64_t batch_rows = std::min(shape.rows, 4 * shape.columns), stride = batch_rows | 8;
  const std::int64_t groups = count_groups(sweep.outputs),
                     width = outputs + std::ssize(sweep.scalars);
  margins_.resize(std::max(count_groups(sweep.inputs), groups) * kSparseGroup * stride);
  const auto margins_of = [&](std::int64_t group) {
    return margins_.data() + group * kSparseGroup * stride;
  };
  of_thread_.resize(thread_count(threads_));
  const simd::LineLayout layout(rows.data.x, kSparseGroup, Arithmetic::float64);
  std::vector<double> totals(width);

  for_each_block({0, shape.rows}, batch_rows, [&](RowRange batch) {
    parallel_for(count_groups(sweep.inputs), threads_, [&](std::int64_t group, int thread) {
      simd::Coefficients& coefficients = of_thread_[thread].coefficients;
      coefficients.assign(layout, group_of(sweep.inputs, group));
      simd::margins(rows, batch, coefficients, margins_of(group), stride);
    });

    const std::int64_t parts = std::min<std::int64_t>(batch.count / kBlockRows + 1, 64);
    const double* sums =
        sum_parts(batch.count, parts, width, threads_, sums_, [&](RowRange part, double* to) {
          const RowFunction function = sweep.make_function();
          for_each_block(part, kBlockRows, [&](RowRange range) {
            const MarginBlock block{
                {batch.first + range.first, range.count}, margins_.data() + range.first, stride};
            function(block, to + outputs);
            add_line_totals(block, outputs, to);
          });
        });
    std::transform(sums, sums + width, totals.begin(), totals.begin(), std::plus());
    std::fill(margins_.data() + outputs * stride, margins_of(groups), 0);

    const std::int64_t tasks = groups + count_groups(sweep.squares);
    parallel_for(tasks, threads_, [&](std::int64_t task, int thread) {
      const std::int64_t group = task % groups;
      Buffer<double>& own = of_thread_[thread].sums;
      own.resize(layout.size);
      std::fill_n(own.data(), layout.size, 0);
      SquaredRows squared;
      for_each_block(batch, kBlockRows, [&](RowRange range) {
        const double* factors = margins_of(group) + (range.first - batch.first);
        if (task < groups) {
          simd::add_transposed(rows, range, layout, factors, stride, own.data());
        } else {
          simd::add_transposed(squared.of(rows, range, layout.arithmetic), {0, range.count}, layout,
                               factors, stride, own.data());
        }
      });
      layout.unpack(own.data(), group_of(task < groups ? sweep.outputs : sweep.squares, group),
                    batch.first > 0);
    });
  });
  sweep.deliver_totals(shape.columns, totals.data());
}

}  // namespace lrgpu
