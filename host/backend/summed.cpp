#include "host/backend/summed.h"

#include <algorithm>

namespace lrgpu {

void SummedBackend::evaluate(std::span<Evaluation> models, Arithmetic arithmetic) {
  const std::int64_t parameters = shape().parameters(), width = parameters + kScores;
  std::vector<double> total(models.size() * width);
  add_up(total, [&](Backend& part, double* sums) {
    std::vector<Evaluation> own(models.begin(), models.end());
    for (std::size_t m = 0; m < own.size(); ++m) own[m].gradient = sums + m * width;
    part.evaluate(own, arithmetic);
    for (const Evaluation& model : own) model.write_scores(model.gradient + parameters);
  });
  for (std::size_t m = 0; m < models.size(); ++m) {
    std::copy_n(&total[m * width], parameters, models[m].gradient);
    models[m].read_scores(&total[m * width + parameters]);
  }
}

// A sign is counted in the digit of a number, so that signs add up like the rest.
ColumnSums SummedBackend::column_sums(std::span<const double> centre) {
  constexpr double kNegativeUnit = 1 << 26;
  ColumnSums result = ColumnSums::zeros(shape());
  const std::size_t columns = result.weights.size();
  std::vector<double> total(3 * columns + result.signs.size());
  add_up(total, [&](Backend& part, double* sums) {
    const ColumnSums own = part.column_sums(centre);
    for (const auto* line : {&own.weights, &own.deviations, &own.squares}) {
      sums = std::ranges::copy(*line, sums).out;
    }
    for (const std::uint8_t signs : own.signs) {
      *sums++ = ((signs & ColumnSums::kPositive) != 0 ? 1 : 0) +
                ((signs & ColumnSums::kNegative) != 0 ? kNegativeUnit : 0);
    }
  });
  const double* next = total.data();
  for (auto* line : {&result.weights, &result.deviations, &result.squares}) {
    std::copy_n(next, columns, line->begin());
    next += columns;
  }
  for (std::uint8_t& signs : result.signs) {
    const double counts = *next++;
    signs = (std::fmod(counts, kNegativeUnit) > 0 ? ColumnSums::kPositive : 0) |
            (counts >= kNegativeUnit ? ColumnSums::kNegative : 0);
  }
  return result;
}

void SummedBackend::moments(const Point& point, Arithmetic arithmetic, double* out) {
  const std::size_t size = 2 * point.outputs(shape()) * (features() + 1);
  add_up({out, size}, [&](Backend& part, double* sums) { part.moments(point, arithmetic, sums); });
}

void SummedBackend::gram(const GramRequest& request, double* out) {
  const std::size_t size = request.size(shape());
  add_up({out, size}, [&](Backend& part, double* sums) { part.gram(request, sums); });
}

void SummedBackend::hessian_products(const Point& point, const double* vectors, int count,
                                     Arithmetic arithmetic, double* out) {
  const std::size_t size = (shape().columns + 1) * point.outputs(shape()) * count;
  add_up({out, size}, [&](Backend& part, double* sums) {
    part.hessian_products(point, vectors, count, arithmetic, sums);
  });
}

DualSums SummedBackend::dual_move(const DualMove& move, Arithmetic arithmetic, double* out) {
  const std::int64_t parameters = shape().parameters();
  std::vector<double> total(parameters + 2);
  add_up(total, [&](Backend& part, double* sums) {
    const DualSums own = part.dual_move(move, arithmetic, sums);
    sums[parameters] = own.chi_square;
    sums[parameters + 1] = own.clipped_rows;
  });
  std::copy_n(total.begin(), parameters, out);
  return {total[parameters], total[parameters + 1]};
}

}  // namespace lrgpu
