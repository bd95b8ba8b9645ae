// The solver's vectors, on the device.
#include <variant>

#include "kernels/operations.h"
#include "kernels/reduce.cuh"

namespace lrgpu::gpu {
namespace {

template <class Op>
struct TermsOf {
  Op op;
  __device__ void operator()(int /*segment*/, std::int64_t i, double* sum) const { *sum += op(i); }
};

class DeviceSpace final : public VectorSpace {
 public:
  explicit DeviceSpace(Queue& queue) : queue_(queue) {}

  SpaceVector zeros(std::int64_t size) override {
    const DeviceScope scope(queue_.device().ordinal);
    const auto owner = std::make_shared<DeviceArray<double>>(queue_.zeros<double>(size));
    return {owner, owner->data()};
  }

  void copy(double* to, const double* from, std::int64_t size) override {
    const DeviceScope scope(queue_.device().ordinal);
    queue_.fetch(to, from, size);
  }

  double run(std::int64_t size, const vector_ops::Any& op) override {
    const DeviceScope scope(queue_.device().ordinal);
    return std::visit(
        [&]<class Op>(const Op& one) {
          return reduce_to_host<1>(queue_, size, TermsOf<Op>{one})[0];
        },
        op);
  }

 private:
  Queue& queue_;
};

}  // namespace

std::unique_ptr<VectorSpace> make_vector_space(Queue& queue) {
  return std::make_unique<DeviceSpace>(queue);
}

}  // namespace lrgpu::gpu
