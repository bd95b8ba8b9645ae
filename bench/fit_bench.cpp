// Whole fits at C = 1 and the default tolerance, with the data already in the device's memory.
#include <chrono>
#include <future>

#include "bench/baselines.h"
#include "bench/harness.h"

namespace lrgpu::bench {
namespace {

// Dense rows, in the target's memory.
struct Resident {
  Resident(const Target& target, const SyntheticSpec& spec) {
    const RowBuffer& rows = synthetic_rows(spec);
    view = rows.in_memory();
    matrix_bytes = rows.shape().matrix_bytes();
    if (!target.gpu()) return;
    values = copy_to_gpu(view.x.values, matrix_bytes);
    labels = copy_to_gpu(view.labels, spec.rows * sizeof *view.labels);
    view.x.values = values.get();
    view.labels = static_cast<const std::int32_t*>(labels.get());
    view.x.memory = view.row_memory = Memory::device;
  }

  DataView view;
  std::int64_t matrix_bytes;
  std::shared_ptr<void> values, labels;
};

Summary fit(const Target& target, const Resident& rows) {
  Summary summary = train(rows.view, {.resources = target.resources, .c = 1}).summary;
  if (summary.status != Status::converged) throw Error("the fit did not converge");
  return summary;
}

void time_fit(benchmark::State& state, const Target& target, const Resident& rows) {
  Summary summary;
  state.counters["best_ms"] = 1e3 * run(state, 1, [&] { summary = fit(target, rows); });
  state.counters["passes"] = summary.passes;
}

// The most that a fit takes from the GPU, looked at every millisecond. Memory that an earlier fit
// of this process left for reuse is not seen.
std::int64_t peak_bytes_of_fit(const Engine& engine, const Resident& rows) {
  const std::int64_t before = engine.free_bytes();
  std::int64_t least = before;
  std::future<Summary> running = std::async(std::launch::async, [&] { return fit(kGpu, rows); });
  while (running.wait_for(std::chrono::milliseconds(1)) == std::future_status::timeout) {
    least = std::min(least, engine.free_bytes());
  }
  running.get();
  return before - least;
}

// A linear probe of ImageNet's shape.
void time_probe(benchmark::State& state, Engine& engine) {
  const Resident rows(kGpu, {"embeddings", scaled(1'281'167), 768, 1000});
  const auto extra = static_cast<double>(peak_bytes_of_fit(engine, rows));
  state.counters["of_matrix"] = 1 + extra / rows.matrix_bytes;
  time_fit(state, kGpu, rows);
}

}  // namespace

void add_fit_benchmarks() {
  const std::vector<SyntheticSpec> problems{
      {"independent", 10'000'000},     {"narrow", 11'000'000},    {"table-raw", 10'000'000},
      {"table-scaled", 10'000'000},    {"embeddings", 2'000'000}, {"wide", 400'000},
      {"embeddings", 2'000'000, 0, 10}};
  for (SyntheticSpec spec : problems) {
    spec.rows = scaled(spec.rows);
    for (const Target& target : {kCpu, kGpu}) {
      add("fit", target, spec.kind + (spec.classes > 2 ? "-10-classes" : ""),
          [=](benchmark::State& state, Engine& /*engine*/) {
            time_fit(state, target, Resident(target, spec));
          });
    }
  }
  add("probe", kGpu, "1000-classes", time_probe, 1);
}

}  // namespace lrgpu::bench
