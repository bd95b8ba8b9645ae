// What a call may use: threads, memory, and other processes.
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <atomic>
#include <climits>

#include "host/python/binding.h"
#include "host/support/memory.h"
#include "host/support/parallel.h"

// threadpoolctl tells this module from others of the same name by a symbol.
extern "C" [[gnu::visibility("default")]] void lrgpu_native_module() {}

namespace lrgpu::python {
namespace {

std::atomic<int> thread_limit = INT_MAX;

// The library's Communicator on a `Ranks` of lrgpu/_ranks.py.
class PythonCommunicator final : public Communicator {
 public:
  explicit PythonCommunicator(nb::object ranks)
      : ranks_(std::move(ranks)),
        rank_(number("rank")),
        size_(number("size")),
        local_rank_(number("local_rank")),
        local_size_(number("local_size")) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  int local_rank() const override { return local_rank_; }
  int local_size() const override { return local_size_; }

  void sum(std::span<double> values) override {
    if (size_ == 1 || values.empty()) return;
    const nb::gil_scoped_acquire held;
    const auto* bytes = reinterpret_cast<const char*>(values.data());
    const auto total = nb::cast<Doubles>(ranks_.attr("sum")(nb::bytes(bytes, values.size_bytes())));
    std::copy_n(total.data(), std::min(total.size(), values.size()), values.data());
  }

  std::vector<std::string> gather(std::string_view bytes) override {
    const nb::gil_scoped_acquire held;
    std::vector<std::string> all;
    for (const nb::handle part : ranks_.attr("gather")(nb::bytes(bytes.data(), bytes.size()))) {
      const auto one = nb::cast<nb::bytes>(part);
      all.emplace_back(one.c_str(), one.size());
    }
    return all;
  }

 private:
  int number(const char* name) const { return nb::cast<int>(ranks_.attr(name)); }

  nb::object ranks_;
  int rank_, size_, local_rank_, local_size_;
};

}  // namespace

int allowed_threads() { return std::min(thread_count(0), thread_limit.load()); }

Resources resources_for(const Data& data, Resources resources) {
  resources.threads = std::min(thread_count(resources.threads), allowed_threads());
  if (data.gpu >= 0) {
    resources.gpu = data.gpu;
    // The package asks DLPack producers to make the legacy default stream wait for their arrays.
    // NOLINTNEXTLINE(performance-no-int-to-ptr): this is how CUDA spells cudaStreamLegacy
    resources.stream = reinterpret_cast<void*>(1);
  }
  return resources;
}

void bind_resources(nb::module_& module) {
  module.def("allowed_threads", allowed_threads);
  module.def("limit_threads", [](int threads) { thread_limit = std::max(threads, 1); });
  module.def("require_memory", require_host_bytes);
  nb::class_<Communicator>(module, "Communicator")
      .def_static(
          "on",
          [](nb::object ranks) -> Communicator* {
            return new PythonCommunicator(std::move(ranks));
          },
          nb::rv_policy::take_ownership);
}

}  // namespace lrgpu::python
