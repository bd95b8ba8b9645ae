#include "host/backend/streamed.h"

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <ranges>
#include <thread>

#include "host/backend/summed.h"
#include "host/data/column_subset.h"

namespace lrgpu {
namespace {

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

// The features of a streamed back end are computed again for each batch.
class Projected final : public SummedBackend {
 public:
  using AddUp = std::function<void(std::span<double>, const PartSums&)>;

  Projected(Backend& rows, AddUp add_up, const double* lines, int count, Arithmetic arithmetic)
      : rows_(rows),
        add_up_(std::move(add_up)),
        lines_(lines, lines + count * (rows.shape().columns + 1)),
        count_(count),
        arithmetic_(arithmetic) {}

  Shape shape() const override { return rows_.shape(); }
  std::string kernel_name() const override { return rows_.kernel_name(); }
  std::int64_t features() const override { return count_; }
  LabelSums label_sums() override { return rows_.label_sums(); }
  LeadRange lead_range(const double* direction, Leads leads) override {
    return rows_.lead_range(direction, leads);
  }
  std::unique_ptr<Backend> pick(std::span<const std::int64_t> rows) override {
    return rows_.pick(rows);
  }
  std::unique_ptr<Backend> sample(const SampleRule& rule) override { return rows_.sample(rule); }
  std::unique_ptr<Backend> select(std::span<const std::int64_t> columns) override {
    return rows_.select(columns);
  }
  std::unique_ptr<Backend> project(const double* lines, int count, Arithmetic arithmetic) override {
    return rows_.project(lines, count, arithmetic);
  }

 private:
  void add_up(std::span<double> total, const PartSums& compute) override {
    add_up_(total, [&](Backend& part, double* sums) {
      compute(*part.project(lines_.data(), count_, arithmetic_), sums);
    });
  }

  Backend& rows_;
  AddUp add_up_;
  std::vector<double> lines_;
  int count_;
  Arithmetic arithmetic_;
};

class Streamed final : public SummedBackend {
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
    for_copies_ = std::max<std::int64_t>(budget / 4, 32 << 20);
    const std::int64_t row_bytes = shape_.bytes() / std::max<std::int64_t>(shape_.rows, 1) + 24;
    sample_limit_ = for_copies_ / row_bytes;

    const std::int64_t for_resident =
        budget - for_batches - std::min(for_copies_, shape_.bytes() / 8);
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
  Costs costs() const override {
    Costs costs = lanes_[0]->costs();
    costs.byte = std::max(costs.byte, kCpuCosts.byte);  // the rows come through the host's memory
    costs.vector_byte = kCpuCosts.vector_byte;          // and the solver's vectors stay there
    return costs;
  }
  std::int64_t sample_limit() const override { return sample_limit_; }

  LabelSums label_sums() override {
    LabelSums sums = LabelSums::zeros(shape_);
    for_each_label(source_, [&](std::int32_t label, double weight, std::uint8_t fold) {
      sums.class_weights[label] += weight;
      if (shape_.has_folds) sums.fold_weights[fold * shape_.classes + label] += weight;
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

  std::unique_ptr<Backend> select(std::span<const std::int64_t> columns) override {
    Shape shape = shape_;
    shape.rows = shape.entries = 0;
    shape.columns = std::ssize(columns);
    auto copy = std::make_unique<RowBuffer>(shape);
    RowBuffer batch, narrow;
    const std::int64_t most_rows = batches_.empty() ? shape_.rows : batches_[0].count;
    for (std::int64_t first = 0; first < shape_.rows; first += most_rows) {
      batch.assign(source_, {first, std::min(most_rows, shape_.rows - first)}, 1);
      DataView view = batch.in_memory();
      copy_columns(view.x, nullptr, view.x.rows, columns, narrow, 1);
      view.x = narrow.in_memory().x;
      copy->append(ViewSource::unchecked(view), {0, view.x.rows});
      if (copy->shape().bytes() > for_copies_) return nullptr;
    }
    return hold(std::move(copy));
  }

  std::unique_ptr<Backend> project(const double* lines, int count, Arithmetic arithmetic) override {
    return std::make_unique<Projected>(*this, std::bind_front(&Streamed::add_up, this), lines,
                                       count, arithmetic);
  }

  LeadRange lead_range(const double* direction, Leads leads) override {
    LeadRange total;
    pass([&](Backend& part, std::int64_t) { return part.lead_range(direction, leads); },
         [&](const LeadRange& range) { total += range; });
    return total;
  }

 private:
  void add_up(std::span<double> total, const PartSums& compute) override {
    std::ranges::fill(total, 0);
    pass(
        [&](Backend& part, std::int64_t) {
          std::vector<double> sums(total.size());
          compute(part, sums.data());
          return sums;
        },
        [&](const std::vector<double>& sums) {
          std::ranges::transform(total, sums, total.begin(), std::plus());
        });
  }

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
  std::int64_t for_copies_ = 0, sample_limit_ = 0, resident_rows_ = 0;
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
