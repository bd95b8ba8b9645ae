#include "bench/harness.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string_view>

#include "host/support/stopwatch.h"
#include "host/train/train.h"
#include "kernels/gpu.h"

namespace lrgpu::bench {
namespace {

double scale = 1;
bool failed = false;

double seconds_of(const std::function<void()>& work) {
  const Stopwatch clock;
  work();
  return clock.seconds();
}

}  // namespace

void add(const std::string& group, const Target& target, const std::string& problem,
         std::function<void(benchmark::State&, Engine&)> body, int iterations) {
  const std::string name = fmt::format("{}/{}/{}", group, target.name, problem);
  const auto guarded = [target, body = std::move(body)](benchmark::State& state) {
    try {
      body(state, *open_engine(target.resources));
    } catch (const GpuUnavailable& error) {
      state.SkipWithError(fmt::format("skipped: {}", error.what()).c_str());
    } catch (const Error& error) {
      state.SkipWithError(error.what());
      failed = true;
    }
  };
  // A fixed count, or the library would repeat the set-up while it looks for one.
  benchmark::RegisterBenchmark(name.c_str(), guarded)
      ->Iterations(target.resources.device == Device::reference ? 1 : iterations)
      ->UseManualTime()
      ->Unit(benchmark::kMillisecond);
}

std::int64_t scaled(std::int64_t rows) { return std::max<std::int64_t>(rows * scale, 100); }

const RowBuffer& synthetic_rows(const SyntheticSpec& spec) {
  static std::string held;
  static RowBuffer rows;
  const std::string wanted =
      fmt::format("{} {} {} {}", spec.kind, spec.rows, spec.columns, spec.classes);
  if (held != wanted) {
    held.clear();
    rows = RowBuffer();
    rows.assign(*make_synthetic(spec), {0, spec.rows}, 0);
    held = wanted;
  }
  return rows;
}

double run(benchmark::State& state, int times, const std::function<void()>& iteration) {
  if (state.max_iterations > 1) iteration();
  double least = INFINITY;
  while (state.KeepRunning()) {
    const double seconds = seconds_of(iteration) / times;
    state.SetIterationTime(seconds);
    least = std::min(least, seconds);
  }
  return least;
}

double least_seconds(const std::function<void()>& work) {
  work();
  double least = INFINITY;
  for (int i = 0; i < 5; ++i) least = std::min(least, seconds_of(work));
  return least;
}

}  // namespace lrgpu::bench

int main(int argc, char** argv) {
  namespace bench = lrgpu::bench;
  benchmark::Initialize(&argc, argv, [] {
    std::puts("--scale=FRACTION of the full sizes, and Google Benchmark's --benchmark_* options");
  });
  constexpr std::string_view kScale = "--scale=";
  for (int i = 1; i < argc; ++i) {
    const bool known = std::string_view(argv[i]).starts_with(kScale);
    bench::scale = known ? std::strtod(argv[i] + kScale.size(), nullptr) : 0;
    if (!(bench::scale > 0)) {
      std::fprintf(stderr, "cannot use %s: see --help\n", argv[i]);
      return 2;
    }
  }
  bench::add_pass_benchmarks();
  bench::add_upload_benchmarks();
  bench::add_fit_benchmarks();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return bench::failed ? 1 : 0;
}
