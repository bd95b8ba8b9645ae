// What only the GPU engine does.
#include "kernels/gpu.h"

#include "host/train/train.h"
#include "tests/backend/cases.h"

namespace lrgpu::test {
namespace {

class Gpu : public OnDevice {};

// Claims a petabyte, or fails in the middle of its rows.
class FailingSource : public RowSource {
 public:
  explicit FailingSource(std::int64_t rows) : rows_(rows) {}

  Shape shape() const override { return {.rows = rows_, .columns = 256, .entries = rows_ * 256}; }
  void read(RowRange rows, const RowArrays& into) const override {
    if (rows.end() > rows_ / 2) throw Error("the file ends early");
    std::fill_n(static_cast<float*>(into.values), rows.count * 256, 0);
    std::fill_n(into.labels, rows.count, 0);
  }

 private:
  std::int64_t rows_;
};

TEST_P(Gpu, NamesItsPipeline) {
  const std::string best = GetParam().kernel == Kernel::cublas ? "cublas" : "single-pass";
  for (const auto& [c, name] : {std::pair{Case{3, 16'384}, best},
                                {Case{3, 16'385}, "cublas"},
                                {Case{3, 5, 3}, "cublas"},
                                {Case{3, 5, 2, {}, 0.5}, "sparse"}}) {
    EXPECT_EQ(Loaded(resources(), make_rows(c))->kernel_name(), name) << c.name();
  }
}

TEST_P(Gpu, RefusesTheSinglePassKernelWhereItCannotServe) {
  const Resources insisting{Device::gpu, Kernel::single_pass};
  for (const Case& c : {Case{3, 16'385}, Case{3, 5, 3}}) {
    const RowBuffer rows = make_rows(c);
    EXPECT_THROW(evaluate(*Loaded(insisting, rows), random_theta(rows.shape()), c.element),
                 UsageError);
  }
  const RowBuffer rows = make_rows({3, 16'384});
  expect_same_pass(*Loaded(insisting, rows), *reference_on(rows));
}

TEST_P(Gpu, GoesOnAfterALoadThatFails) {
  const RowBuffer rows = make_rows({100, 10});
  const Loaded backend(resources(), rows);
  const std::int64_t huge = std::int64_t{1} << 40;
  EXPECT_GT(backend.engine->bytes_for(FailingSource(huge).shape()), backend.engine->free_bytes());
  EXPECT_THROW(backend->load(FailingSource(huge), {0, huge}), MemoryError);
  EXPECT_THROW(backend->load(FailingSource(8000), {0, 8000}), Error);
  backend->load(rows, {0, 100});
  expect_same_pass(*backend, *reference_on(rows));
}

TEST_P(Gpu, UploadsARowLargerThanItsBuffers) {
  const RowBuffer rows = make_rows({2, 170'001, 2, Element::float64});
  expect_same_pass(*Loaded(resources(), rows), *reference_on(rows));
}

TEST_P(Gpu, SaysWhenTheChosenOneIsMissing) {
  Resources missing = resources();
  missing.gpu = 999;
  start_gpu_early(missing);
  EXPECT_THROW(open_engine(missing), GpuUnavailable);
}

TEST_P(Gpu, CanBeStartedEarly) {
  start_gpu_early(resources());
  const RowBuffer rows = make_rows({100, 10});
  expect_same_pass(*Loaded(resources(), rows), *reference_on(rows));
}

LRGPU_ON_DEVICES(Gpu, gpu_devices());

}  // namespace
}  // namespace lrgpu::test
