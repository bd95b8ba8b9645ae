#include "host/backend/distributed.h"

#include <algorithm>
#include <bit>

#include "host/backend/summed.h"
#include "host/support/ranks.h"

namespace lrgpu {
namespace {

// A small whole number, so that the ranks' copies add up exactly.
double fingerprint(std::span<const Evaluation> models, std::int64_t parameters) {
  std::uint64_t bits = 0;
  for (const Evaluation& model : models) {
    for (std::int64_t i = 0; i < parameters; ++i)
      bits += std::bit_cast<std::uint64_t>(model.theta[i]);
  }
  return static_cast<double>(mix(bits) >> 34);
}

class Distributed final : public SummedBackend {
 public:
  // A sample's rows keep their numbers, so it inherits `first_row`.
  Distributed(std::unique_ptr<Backend> own, Communicator& ranks, std::int64_t first_row)
      : own_(std::move(own)),
        ranks_(ranks),
        shape_(total_shape(own_->shape(), &ranks)),
        first_row_(first_row) {
    const auto rows = static_cast<double>(own_->shape().rows);
    const double share = rows > 0 ? std::min(1.0, own_->sample_limit() / rows) : 1;
    sample_limit_ = std::ranges::min(gather_values(&ranks, share)) * shape_.rows;
    // Every rank must make the same choices, and the slowest sets the pace.
    costs_ = std::ranges::max(gather_values(&ranks, own_->costs()), {}, &Costs::byte);
    costs_.vector_byte = kCpuCosts.vector_byte;  // the solver's vectors are on the host
  }

  Shape shape() const override { return shape_; }
  std::string kernel_name() const override { return own_->kernel_name(); }
  Costs costs() const override { return costs_; }
  std::int64_t features() const override { return own_->features(); }
  std::int64_t sample_limit() const override { return sample_limit_; }

  LabelSums label_sums() override {
    LabelSums sums = own_->label_sums();
    sums.fold_weights.resize(LabelSums::zeros(shape_).fold_weights.size());
    ranks_.sum(sums.class_weights);
    ranks_.sum(sums.fold_weights);
    ranks_.sum({&sums.bad_rows, 1});
    return sums;
  }

  std::unique_ptr<Backend> pick(std::span<const std::int64_t> rows) override {
    std::vector<std::int64_t> own;
    for (const std::int64_t row : rows) {
      if (row >= first_row_ && row < first_row_ + own_->shape().rows)
        own.push_back(row - first_row_);
    }
    return derived(own_->pick(own));
  }

  std::unique_ptr<Backend> sample(const SampleRule& rule) override {
    SampleRule own = rule;
    own.first_row += first_row_;
    return derived(own_->sample(own));
  }

  std::unique_ptr<Backend> select(std::span<const std::int64_t> columns) override {
    std::unique_ptr<Backend> own = own_->select(columns);
    if (std::ranges::min(gather_values(&ranks_, own ? 1 : 0)) == 0) return nullptr;
    return derived(std::move(own));
  }

  std::unique_ptr<Backend> project(const double* lines, int count, Arithmetic arithmetic) override {
    return derived(own_->project(lines, count, arithmetic));
  }

  void evaluate(std::span<Evaluation> models, Arithmetic arithmetic) override {
    const double own = fingerprint(models, shape_.parameters());
    double total = own;
    ranks_.sum({&total, 1});
    if (total != own * ranks_.size()) {
      throw Error(
          "the ranks have taken different steps: they need the same options, the same build"
          " and CPUs with the same instruction set");
    }
    SummedBackend::evaluate(models, arithmetic);
  }

  LeadRange lead_range(const double* direction, Leads leads) override {
    LeadRange total;
    for (const LeadRange& range : gather_values(&ranks_, own_->lead_range(direction, leads))) {
      total += range;
    }
    return total;
  }

 private:
  void add_up(std::span<double> total, const PartSums& compute) override {
    compute(*own_, total.data());
    ranks_.sum(total);
  }

  std::unique_ptr<Backend> derived(std::unique_ptr<Backend> own) const {
    return std::make_unique<Distributed>(std::move(own), ranks_, first_row_);
  }

  std::unique_ptr<Backend> own_;
  Communicator& ranks_;
  Shape shape_;
  std::int64_t first_row_, sample_limit_;
  Costs costs_;
};

}  // namespace

Shape total_shape(const Shape& own, Communicator* ranks) {
  Shape total{.columns = own.columns, .classes = own.classes};
  for (const Shape& shape : gather_values(ranks, own)) {
    if (shape.columns != own.columns || shape.classes != own.classes) {
      throw Error("the ranks' rows differ in their number of columns or classes");
    }
    total.rows += shape.rows;
    total.entries += shape.entries;
    if (shape.rows == 0) continue;
    total.element = std::max(total.element, shape.element);
    total.sparse |= shape.sparse;
    total.has_weights |= shape.has_weights;
    total.has_offsets |= shape.has_offsets;
    total.has_folds |= shape.has_folds;
  }
  return total;
}

std::unique_ptr<Backend> distribute(std::unique_ptr<Backend> own, Communicator* ranks) {
  if (ranks == nullptr) return own;
  const std::vector<std::int64_t> rows = gather_values(ranks, own->shape().rows);
  std::int64_t first_row = 0;
  for (int rank = 0; rank < ranks->rank(); ++rank) first_row += rows[rank];
  return std::make_unique<Distributed>(std::move(own), *ranks, first_row);
}

}  // namespace lrgpu
