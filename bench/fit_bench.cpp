// Whole fits at C = 1 and the default tolerance, with the data already in the device's memory.
#include "bench/baselines.h"
#include "bench/harness.h"

namespace lrgpu::bench {
namespace {

void time_fit(benchmark::State& state, const Target& target, const SyntheticSpec& spec) {
  const RowBuffer& rows = synthetic_rows(spec);
  DataView view = rows.in_memory();
  std::shared_ptr<void> values, labels;
  if (target.gpu()) {
    values = copy_to_gpu(view.x.values, rows.shape().matrix_bytes());
    labels = copy_to_gpu(view.labels, spec.rows * sizeof *view.labels);
    view.x.values = values.get();
    view.labels = static_cast<const std::int32_t*>(labels.get());
    view.x.memory = view.row_memory = Memory::device;
  }
  const Options options{.resources = target.resources, .c = 1};
  Summary summary;
  state.counters["best_ms"] = 1e3 * run(state, 1, [&] { summary = train(view, options).summary; });
  state.counters["passes"] = summary.passes;
  if (summary.status != Status::converged) throw Error("the fit did not converge");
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
          [=](benchmark::State& state, Engine& /*engine*/) { time_fit(state, target, spec); });
    }
  }
}

}  // namespace lrgpu::bench
