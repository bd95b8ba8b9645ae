// From a .bin in the page cache to the GPU, beside the link alone.
#include "bench/baselines.h"
#include "bench/harness.h"
#include "host/io/bin/bin_file.h"

namespace lrgpu::bench {

void add_upload_benchmarks() {
  // Rows of 101 columns have to be padded on the way.
  for (const std::int64_t columns : {100, 101}) {
    add("upload", kGpu, std::to_string(columns), [=](benchmark::State& state, Engine& engine) {
      File file = File::temporary();
      write_bin(file, *make_synthetic({"independent", scaled(5'000'000), columns}), {});
      const auto source = BinFile(std::move(file)).rows();
      const Shape shape = source->shape();
      const auto backend = engine.make_backend();
      const double seconds = run(state, 1, [&] { backend->load(*source, {0, shape.rows}); });
      state.counters["GB/s"] = shape.bytes() / seconds / 1e9;
      state.counters["of_link"] = link_seconds(shape.bytes()) / seconds;
    });
  }
}

}  // namespace lrgpu::bench
