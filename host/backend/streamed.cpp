#include "host/backend/streamed.h"

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <ranges>
#include <thread>

#include "host/backend/packed_sums.h"

namespace lrgpu {
namespace {

void add(std::span<double> total, std::span<const double> part) {
  std::ranges::transform(total, part, total.begin(), std::plus());
}

// Lets threads through in the order of their numbers. After a failure it lets none through.
class Turnstile {
 public:
  bool pass(std::size_t number, const std::function<void()>& action) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return next_ == number || failure_; });
    if (failure_) return false;
    action();
    ++next_;
    changed_.notify_all();
    return true;
  }

  void fail() {
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
    changed_.notify_all();
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t next_ = 0;
  std::exception_ptr failure_;
};

class Streamed final : public Backend {
 public:
  Streamed(const RowSource& source, Engine& engine, Engine& batch_engine, int lanes,
           std::int64_t budget)
      : source_(source), engine_(engine), shape_(source.shape()) {
    // A CPU's batch is still in cache when it is used. A GPU's repays the launches and waits.
    const bool gpu = engine.device() == Device::gpu;
    const std::int64_t for_batches = std::max<std::int64_t>(budget / 8, 1 << 20);
    const std::int64_t batch_bytes =
        std::min(std::max<std::int64_t>(gpu ? 256 << 20 : 2 << 20, 128 * shape_.parameters()),
                 for_batches / 2);
    const std::int64_t for_samples = std::max<std::int64_t>(budget / 4, 32 << 20);
    const std::int64_t row_bytes = shape_.bytes() / std::max<std::int64_t>(shape_.rows, 1) + 24;
    sample_limit_ = for_samples / row_bytes;

    const std::int64_t for_resident =
        budget - for_batches - std::min(for_samples, shape_.bytes() / 8);
    resident_rows_ =
        fitting(0, [&](const Shape& s) { return engine.bytes_for(s) <= for_resident; });
    if (resident_rows_ > 0) {
      resident_ = engine.make_backend();
      resident_->load(source, {0, resident_rows_});
    }
    for (std::int64_t first = resident_rows_; first < shape_.rows; first = batches_.back().end()) {
      const std::int64_t rows =
          fitting(first, [&](const Shape& s) { return s.bytes() <= batch_bytes; });
      batches_.push_back({first, std::max<std::int64_t>(rows, 1)});
    }
    lanes_.resize(std::min<std::int64_t>(lanes, for_batches / batch_bytes));
    for (auto& lane : lanes_) lane = batch_engine.make_backend();
    lanes_[0]->load(source, {});
  }

  Shape shape() const override { return shape_; }
  std::string kernel_name() const override {
    return (resident_ ? resident_ : lanes_[0])->kernel_name();
  }
  std::int64_t sample_limit() const override { return sample_limit_; }

  LabelSums label_sums() override {
    LabelSums sums{std::vector<double>(shape_.classes),
                   std::vector<double>(shape_.has_folds ? kMostFolds + 1 : 0)};
    for_each_label(source_, [&](std::int32_t label, double weight, std::uint8_t fold) {
      sums.class_weights[label] += weight;
      if (shape_.has_folds) sums.fold_weights[fold] += weight;
    });
    return sums;
  }

  std::unique_ptr<Backend> pick(std::span<const std::int64_t> rows) override {
    auto copy = no_rows();
    for (const std::int64_t row : rows) copy->append(source_, {row, 1});
    return hold(std::move(copy));
  }

  std::unique_ptr<Backend> sample(const SampleRule& rule) override {
    auto copy = no_rows();
    pass(
        [&](ResidentBackend& part, std::int64_t first) {
          SampleRule own = rule;
          own.first_row += first;
          auto rows = no_rows();
          part.append_sample(own, *rows);
          return rows;
        },
        [&](auto& rows) {
          if (copy->shape().rows == 0) return copy.swap(rows);
          copy->append(*rows, {0, rows->shape().rows});
        });
    return hold(std::move(copy));
  }

  void evaluate(std::span<Evaluation> models, Arithmetic arithmetic) override {
    std::vector<double> total(PackedSums::size(shape_, models));
    pass([&](Backend& part, std::int64_t) { return PackedSums::take(part, models, arithmetic); },
         [&](const std::vector<double>& sums) { add(total, sums); });
    PackedSums::give(total, shape_, models);
  }

  ColumnSums column_sums(std::span<const double> centre) override {
    ColumnSums total = ColumnSums::zeros(shape_);
    pass([&](Backend& part, std::int64_t) { return part.column_sums(centre); },
         [&](const ColumnSums& sums) {
           add(total.weights, sums.weights);
           add(total.deviations, sums.deviations);
           add(total.squares, sums.squares);
           std::ranges::transform(total.signs, sums.signs, total.signs.begin(), std::bit_or());
         });
    return total;
  }

  std::vector<double> gram(const Point& point, std::span<const ClassPair> pairs,
                           std::span<const double> centre, Arithmetic arithmetic) override {
    std::vector<double> total(pairs.size() * (shape_.columns + 1) * (shape_.columns + 1));
    pass([&](Backend& part, std::int64_t) { return part.gram(point, pairs, centre, arithmetic); },
         [&](const std::vector<double>& sums) { add(total, sums); });
    return total;
  }

  std::vector<double> gram_diagonal(const Point& point, std::span<const double> centre) override {
    std::vector<double> total(shape_.parameters());
    pass([&](Backend& part, std::int64_t) { return part.gram_diagonal(point, centre); },
         [&](const std::vector<double>& sums) { add(total, sums); });
    return total;
  }

  LeadRange lead_range(std::span<const double> direction) override {
    LeadRange total;
    pass([&](Backend& part, std::int64_t) { return part.lead_range(direction); },
         [&](const LeadRange& range) { total += range; });
    return total;
  }

 private:
  // How many rows from `first` on have a shape that fits.
  template <class Fits>
  std::int64_t fitting(std::int64_t first, const Fits& fits) const {
    const auto counts = std::views::iota(std::int64_t{1}, shape_.rows - first + 1);
    const auto fit = [&](std::int64_t count) { return fits(source_.shape_of({first, count})); };
    return std::ranges::partition_point(counts, fit) - counts.begin();
  }

  std::unique_ptr<RowBuffer> no_rows() const {
    Shape shape = shape_;
    shape.rows = shape.entries = 0;
    shape.has_weights = true;
    return std::make_unique<RowBuffer>(shape);
  }

  std::unique_ptr<Backend> hold(std::unique_ptr<RowBuffer> rows) const {
    std::unique_ptr<ResidentBackend> backend = engine_.make_backend();
    backend->load(*rows, {0, rows->shape().rows});
    backend->keep_alive(std::move(rows));
    return backend;
  }

  // Each lane reads a batch and computes on it. Results are merged in the order of the rows.
  template <class Compute, class Merge>
  void pass(const Compute& compute, const Merge& merge) {
    Turnstile turnstile;
    std::mutex device;  // a GPU copies for one lane while it computes for another
    const auto work = [&](ResidentBackend& part, std::int64_t first, std::size_t number) {
      std::unique_lock lock(device, std::defer_lock);
      if (engine_.device() == Device::gpu) lock.lock();
      auto result = compute(part, first);
      if (lock) lock.unlock();
      return turnstile.pass(number, [&] { merge(result); });
    };
    const auto run_lane = [&](std::size_t lane) {
      try {
        for (std::size_t b = lane; b < batches_.size(); b += lanes_.size()) {
          lanes_[lane]->load(source_, batches_[b]);
          if (!work(*lanes_[lane], batches_[b].first, b + (resident_ ? 1 : 0))) return;
        }
      } catch (...) {
        turnstile.fail();
      }
    };
    {
      std::vector<std::jthread> threads;
      try {
        for (std::size_t lane = 0; lane < lanes_.size(); ++lane)
          threads.emplace_back(run_lane, lane);
        if (resident_) work(*resident_, 0, 0);
      } catch (...) {
        turnstile.fail();
      }
    }
    turnstile.rethrow();
  }

  const RowSource& source_;
  Engine& engine_;
  Shape shape_;
  std::int64_t sample_limit_ = 0, resident_rows_ = 0;
  std::unique_ptr<ResidentBackend> resident_;
  std::vector<RowRange> batches_;
  std::vector<std::unique_ptr<ResidentBackend>> lanes_;
};

}  // namespace

std::unique_ptr<Backend> stream_rows(const RowSource& source, Engine& engine, Engine& batch_engine,
                                     int lanes, std::int64_t budget) {
  return std::make_unique<Streamed>(source, engine, batch_engine, lanes, budget);
}

}  // namespace lrgpu
