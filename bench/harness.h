// What the benchmarks share.
#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "host/backend/backend.h"
#include "host/synthetic/synthetic.h"

namespace lrgpu::bench {

struct Target {
  std::string name;
  Resources resources;

  bool gpu() const { return resources.device == Device::gpu; }
};

inline const Target kReference{"reference", {Device::reference}};
inline const Target kCpu{"cpu", {Device::cpu}};
inline const Target kGpu{"gpu", {Device::gpu}};
inline const Target kGpuSinglePass{"gpu-single-pass", {Device::gpu, Kernel::single_pass}};
inline const Target kGpuCublas{"gpu-cublas", {Device::gpu, Kernel::cublas}};

// Registers "<group>/<target>/<problem>". The body sets each iteration's time. Without a GPU, a
// GPU's benchmark is skipped.
void add(const std::string& group, const Target& target, const std::string& problem,
         std::function<void(benchmark::State&, Engine&)> body, int iterations = 5);

// A full-size count of rows, times --scale.
std::int64_t scaled(std::int64_t rows);
// Kept until other rows are asked for.
const RowBuffer& synthetic_rows(const SyntheticSpec& spec);

// Runs the iterations, each of which does the work `times` times, and returns the least seconds
// that it took once. The counters come from that, as do the baselines beside them.
double run(benchmark::State& state, int times, const std::function<void()>& iteration);
// The least of a few runs, after one that is not timed.
double least_seconds(const std::function<void()>& work);

void add_pass_benchmarks();
void add_fit_benchmarks();
void add_upload_benchmarks();

}  // namespace lrgpu::bench
