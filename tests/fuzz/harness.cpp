#include "tests/fuzz/harness.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "host/io/file.h"
#include "host/table/block.h"

namespace lrgpu::fuzz {

std::string file_with(std::string_view bytes) {
  static const File file(memfd_create("input", 0), "input");
  require(ftruncate(file.descriptor(), 0) == 0, "the input file can be emptied");
  file.write_at(bytes.data(), std::ssize(bytes), 0);
  return "/proc/self/fd/" + std::to_string(file.descriptor());
}

Model model_of(const Dataset& dataset) {
  Model model{.classes = dataset.classes, .features = dataset.features, .schema = dataset.schema};
  model.coefficients.resize(model.outputs() * model.columns());
  model.intercepts.resize(model.outputs());
  return model;
}

std::int64_t replay(const Input& input, const Model& model, Labels labels) {
  std::int64_t rows = 0;
  for_each_batch(input, model, labels, [&](const Batch& batch) {
    require(batch.data.x.columns == model.columns(), "a batch has the model's columns");
    require(batch.kept.empty() || std::ranges::count(batch.kept, 1) == batch.data.x.rows,
            "a batch has the rows that it says were kept");
    Block block;
    try {
      block.assign(ViewSource(batch.data, 1), {0, batch.data.x.rows});
    } catch (const Error& error) {
      require(false, error.what());
    }
    require(std::ranges::all_of(block.values, [](double value) { return std::isfinite(value); }),
            "a batch is finite");
    rows += block.rows;
  });
  return rows;
}

void require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "broken promise: %s\n", what);
  std::abort();
}

}  // namespace lrgpu::fuzz
