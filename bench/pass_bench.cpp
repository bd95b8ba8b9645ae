// One loss and gradient, beside a bare read of the matrix.
#include <fmt/format.h>

#include <cmath>

#include "bench/baselines.h"
#include "bench/harness.h"
#include "host/cpu/host_space.h"
#include "host/fit/hessian.h"
#include "host/support/parallel.h"

namespace lrgpu::bench {
namespace {

constexpr std::int64_t kValues = std::int64_t{1} << 28;  // 1 GiB of float32

template <class T, class F>
void fill(Buffer<T>& buffer, std::int64_t size, F value) {
  constexpr int kPieces = 64;
  buffer.resize(size);
  parallel_for(kPieces, 0, [&](std::int64_t index, int /*thread*/) {
    const RowRange piece = share(size, index, kPieces);
    for (std::int64_t i = piece.first; i < piece.end(); ++i) buffer[i] = value(i);
  });
}

// Every width is a view of the same values.
DataView dense_rows(std::int64_t columns, int classes) {
  static Buffer<float> values;
  static Buffer<std::int32_t> labels;
  if (values.size() == 0) {
    fill(values, scaled(kValues), [](std::int64_t i) { return 2 * row_uniform(1, i) - 1; });
  }
  const std::int64_t rows = values.size() / columns;
  fill(labels, rows, [=](std::int64_t i) { return static_cast<int>(classes * row_uniform(2, i)); });
  return {MatrixView::dense(values.data(), rows, columns), labels.data(), classes};
}

std::vector<double> some_theta(const Shape& shape) {
  std::vector<double> theta(shape.parameters());
  const double size = 2 / std::sqrt(1 + shape.entries / std::max<double>(shape.rows, 1));
  for (std::size_t j = 0; j < theta.size(); ++j) theta[j] = size * (2 * row_uniform(3, j) - 1);
  return theta;
}

std::unique_ptr<ResidentBackend> loaded(Engine& engine, const RowSource& source) {
  auto backend = engine.make_backend();
  backend->load(source, {0, source.shape().rows});
  return backend;
}

// Steps of descent that go nowhere: on a GPU, passes with no wait between them.
double time_passes(benchmark::State& state, Engine& engine, const RowSource& source,
                   Arithmetic arithmetic) {
  const Shape shape = source.shape();
  const auto backend = loaded(engine, source);
  std::vector<double> theta = some_theta(shape), gradient(theta.size());
  double seconds = 0;
  if (engine.device() == Device::gpu) {
    const DescentPlan plan{std::vector<DescentColumn>(shape.columns), 0,
                           static_cast<double>(shape.rows), true, arithmetic};
    std::vector<double> objectives(kGpuRepeats);
    seconds = run(state, kGpuRepeats, [&] { backend->descend(plan, theta, objectives); });
  } else {
    Evaluation model{theta.data(), gradient.data()};
    seconds = run(state, 1, [&] { backend->evaluate({&model, 1}, arithmetic); });
  }
  state.counters["GB/s"] = shape.matrix_bytes() / seconds / 1e9;
  return seconds;
}

void compare_with_read(benchmark::State& state, const Engine& engine, const DataView& view,
                       double seconds) {
  const std::int64_t bytes = view.x.rows * view.x.columns * sizeof(float);
  const double read = engine.device() == Device::gpu ? gpu_read_seconds(bytes)
                                                     : cpu_read_seconds(view.x.values, bytes);
  state.counters["read_GB/s"] = bytes / read / 1e9;
  state.counters["of_read"] = read / seconds;
}

void add_dense(const std::string& group, const Target& target, std::int64_t columns, int classes,
               Arithmetic arithmetic = Arithmetic::float32) {
  add(group, target, std::to_string(columns), [=](benchmark::State& state, Engine& engine) {
    const DataView view = dense_rows(columns, classes);
    compare_with_read(state, engine, view,
                      time_passes(state, engine, ViewSource(view), arithmetic));
  });
}

// As cross-validation calls it.
void add_models(const Target& target, int count) {
  add("models", target, fmt::format("{}x100", count), [=](benchmark::State& state, Engine& engine) {
    const DataView view = dense_rows(100, 2);
    const ViewSource source(view);
    const auto backend = loaded(engine, source);
    const std::vector<double> theta = some_theta(source.shape());
    std::vector gradients(count, theta);
    std::vector<Evaluation> models(count);
    for (int m = 0; m < count; ++m) models[m] = {theta.data(), gradients[m].data()};
    compare_with_read(state, engine, view,
                      run(state, 1, [&] { backend->evaluate(models, Arithmetic::float32); }));
  });
}

// The other operations that read the whole matrix.
void add_survey(const Target& target, std::int64_t columns) {
  add("survey", target, std::to_string(columns), [=](benchmark::State& state, Engine& engine) {
    const DataView view = dense_rows(columns, 2);
    const ViewSource source(view);
    const auto backend = loaded(engine, source);
    const SampleRule rule{
        std::vector(columns, 0.0), std::vector(columns, 0.1 / std::sqrt(columns)), {0.05, 0.05}};
    compare_with_read(state, engine, view, run(state, 1, [&] { backend->sample(rule); }));
  });
}

// A Gram matrix of every column, for each class, on a sixteenth of the rows.
void add_gram(const Target& target, std::int64_t columns, int classes) {
  const std::string problem = fmt::format("{}x{}", classes, columns);
  add("gram", target, problem, [=](benchmark::State& state, Engine& engine) {
    const DataView view = dense_rows(columns, classes);
    const ViewSource source(slice(view, {0, view.x.rows / 16}));
    const auto backend = loaded(engine, source);
    const Shape shape = source.shape();
    const std::vector<double> theta = some_theta(shape), centre(columns);
    const std::vector<std::int64_t> all = first_columns(columns);
    const GramRequest request{{theta.data()}, all, centre, Arithmetic::float32};
    const auto host = make_host_space(0);
    VectorSpace& space = backend->vectors() != nullptr ? *backend->vectors() : *host;
    const SpaceVector out = space.allocate(request.size(shape));
    const double seconds = run(state, 1, [&] {
      backend->gram(request, out.get());
      double first = 0;
      space.copy(&first, out.get(), 1);  // waits
    });
    state.counters["Gproducts/s"] = request.size(shape) / 2e9 * shape.rows / seconds;
  });
}

void add_predict(const Target& target, std::int64_t columns, int classes) {
  const std::string problem = fmt::format("{}x{}", classes, columns);
  add("predict", target, problem, [=](benchmark::State& state, Engine& engine) {
    const DataView view = dense_rows(columns, classes);
    const ViewSource source(view);
    const auto backend = loaded(engine, source);
    const std::vector<double> theta = some_theta(source.shape());
    std::vector<double> on_host(view.x.rows * classes);
    std::shared_ptr<void> on_gpu;
    if (engine.device() == Device::gpu) on_gpu = copy_to_gpu(on_host.data(), 8 * on_host.size());
    auto* out = on_gpu ? static_cast<double*>(on_gpu.get()) : on_host.data();
    compare_with_read(state, engine, view, run(state, 1, [&] {
                        backend->predict(theta, Prediction::probabilities, out);
                      }));
  });
}

// The fixed cost of a call, which a fit pays some 20 times.
void add_call(const Target& target) {
  add("call", target, "200x100", [](benchmark::State& state, Engine& engine) {
    constexpr int kCalls = 200;
    const DataView view = dense_rows(100, 2);
    const ViewSource source(slice(view, {0, std::min<std::int64_t>(200, view.x.rows)}));
    const auto backend = loaded(engine, source);
    std::vector<double> theta = some_theta(source.shape()), gradient = theta;
    Evaluation model{theta.data(), gradient.data()};
    state.counters["us"] = 1e6 * run(state, kCalls, [&] {
                             for (int i = 0; i < kCalls; ++i)
                               backend->evaluate({&model, 1}, Arithmetic::float32);
                           });
  });
}

void add_sparse(const Target& target) {
  add("sparse", target, "clicks", [](benchmark::State& state, Engine& engine) {
    const RowBuffer& rows = synthetic_rows({"clicks", scaled(10'000'000), 1'000'000});
    const double seconds = time_passes(state, engine, rows, Arithmetic::float32);
    if (engine.device() != Device::gpu) return;
    state.counters["times_cusparse"] = cusparse_pass_seconds(rows.in_memory()) / seconds;
  });
}

}  // namespace

void add_pass_benchmarks() {
  for (const std::int64_t columns : {4, 12, 28, 68, 100, 101, 256, 768, 2000, 4096, 8192, 16384}) {
    for (const Target& target : {kReference, kCpu, kGpuCublas, kGpuSinglePass}) {
      add_dense("pass", target, columns, 2);
    }
  }
  for (const Target& target : {kCpu, kGpu}) {
    for (const std::int64_t columns : {100, 768}) {
      add_dense("float64-pass", target, columns, 2, Arithmetic::float64);
      add_dense("softmax10", target, columns, 10);
      add_survey(target, columns);
      add_gram(target, columns, 2);
      add_gram(target, columns, 10);
      add_predict(target, columns, 2);
      add_predict(target, columns, 10);
    }
    add_models(target, 5);
    add_models(target, 10);
    add_call(target);
    add_sparse(target);
  }
}

}  // namespace lrgpu::bench
