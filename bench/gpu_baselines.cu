#include <cusparse.h>

#include <numeric>
#include <string>

#include "bench/baselines.h"
#include "bench/harness.h"
#include "kernels/gpu.h"
#include "kernels/reduce.cuh"
#include "kernels/runtime/library.h"
#include "kernels/runtime/workspace.h"

namespace lrgpu::bench {
namespace {

using gpu::DeviceArray;
using gpu::Queue;

// A workspace of its own, beside the engine's.
struct Bench {
  gpu::WorkspaceLease workspace = gpu::lease_workspace({});
  gpu::DeviceScope scope{workspace->ordinal()};
  Queue& queue = workspace->compute;

  double seconds_each(int times, const std::function<void()>& enqueue) const {
    const auto all = [&] {
      for (int i = 0; i < times; ++i) enqueue();
      queue.wait();
    };
    return least_seconds(all) / times;
  }
};

__global__ void read_kernel(const uint4* __restrict__ x, std::int64_t count, unsigned* sink) {
  unsigned seen = 0;
  const std::int64_t step = std::int64_t{gridDim.x} * gpu::kBlock;
#pragma unroll 4
  for (std::int64_t i = std::int64_t{blockIdx.x} * gpu::kBlock + threadIdx.x; i < count;
       i += step) {
    const uint4 bits = x[i];
    seen ^= bits.x ^ bits.y ^ bits.z ^ bits.w;
  }
  if (seen == 0x12345678U) *sink = seen;
}

// Values that no memory compression or power saving can make cheap.
void fill(const Queue& queue, std::uint64_t* words, std::int64_t count) {
  gpu::for_each(queue, count, [=] __device__(std::int64_t i) { words[i] = mix(i); });
}

void to_residuals(const Queue& queue, float* z, const std::int32_t* labels, std::int64_t count) {
  gpu::for_each(queue, count,
                [=] __device__(std::int64_t i) { z[i] = 1 / (1 + expf(-z[i])) - labels[i]; });
}

const gpu::Library kCusparse{"cuSPARSE", "libcusparse.so." + std::to_string(CUSPARSE_VER_MAJOR),
                             "cusparse"};

void check_sparse(cusparseStatus_t status, const char* call) {
  if (status != CUSPARSE_STATUS_SUCCESS) throw Error(std::string(call) + " failed");
}

#define LRGPU_CUSPARSE(name, ...) check_sparse(LRGPU_FIND(kCusparse, name)(__VA_ARGS__), #name)

// With 32-bit offsets, which suit cuSPARSE best.
struct HostCsr {
  std::int64_t columns;
  std::vector<std::int32_t> starts, indices;
  std::vector<float> values;

  std::int64_t rows() const { return std::ssize(starts) - 1; }

  HostCsr transposed() const {
    HostCsr result{rows(), std::vector<std::int32_t>(columns + 1), indices, values};
    for (const std::int32_t j : indices) ++result.starts[j + 1];
    std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
    std::vector<std::int32_t> next = result.starts;
    for (std::int32_t i = 0; i < rows(); ++i) {
      for (std::int32_t at = starts[i]; at < starts[i + 1]; ++at) {
        const std::int32_t to = next[indices[at]]++;
        result.indices[to] = i;
        result.values[to] = values[at];
      }
    }
    return result;
  }
};

// out = matrix * in, prepared once.
class Product {
 public:
  Product(Queue& queue, const HostCsr& x, float* in, float* out)
      : starts_(queue.upload<std::int32_t>(x.starts)),
        indices_(queue.upload<std::int32_t>(x.indices)),
        values_(queue.upload<float>(x.values)) {
    LRGPU_CUSPARSE(cusparseCreate, &handle_);
    LRGPU_CUSPARSE(cusparseSetStream, handle_, queue.stream());
    LRGPU_CUSPARSE(cusparseCreateCsr, &matrix_, x.rows(), x.columns, x.values.size(),
                   starts_.data(), indices_.data(), values_.data(), CUSPARSE_INDEX_32I,
                   CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F);
    LRGPU_CUSPARSE(cusparseCreateDnVec, &in_, x.columns, in, CUDA_R_32F);
    LRGPU_CUSPARSE(cusparseCreateDnVec, &out_, x.rows(), out, CUDA_R_32F);
    std::size_t bytes = 0;
    call(LRGPU_FIND(kCusparse, cusparseSpMV_bufferSize), &bytes);
    buffer_ = queue.array<char>(bytes);
#if CUSPARSE_VERSION >= 12300
    call(LRGPU_FIND(kCusparse, cusparseSpMV_preprocess), buffer_.data());
#endif
  }

  void operator()() const { call(multiply_, buffer_.data()); }

 private:
  template <class Function, class Last>
  void call(Function function, Last last) const {
    const float one = 1, zero = 0;
    check_sparse(function(handle_, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix_, in_, &zero,
                          out_, CUDA_R_32F, CUSPARSE_SPMV_ALG_DEFAULT, last),
                 "cuSPARSE's SpMV");
  }

  decltype(&cusparseSpMV) multiply_ = LRGPU_FIND(kCusparse, cusparseSpMV);
  DeviceArray<std::int32_t> starts_, indices_;
  DeviceArray<float> values_;
  DeviceArray<char> buffer_;
  // These few last until the benchmarks end.
  cusparseHandle_t handle_ = nullptr;
  cusparseSpMatDescr_t matrix_ = nullptr;
  cusparseDnVecDescr_t in_ = nullptr, out_ = nullptr;
};

}  // namespace

double gpu_read_seconds(std::int64_t bytes) {
  const Bench bench;
  const std::int64_t count = bytes / sizeof(uint4);
  const auto x = bench.queue.array<uint4>(count);
  const auto sink = bench.queue.array<unsigned>(1);
  fill(bench.queue, reinterpret_cast<std::uint64_t*>(x.data()), 2 * count);
  const int blocks = gpu::grid_for(bench.queue, count, gpu::kBlock,
                                   gpu::resident_blocks(read_kernel, gpu::kBlock));
  return bench.seconds_each(kGpuRepeats, [&] {
    gpu::launch(bench.queue, blocks, gpu::kBlock, 0, read_kernel, x.data(), count, sink.data());
  });
}

double link_seconds(std::int64_t bytes) {
  constexpr std::int64_t kPiece = 256 << 20;
  const Bench bench;
  gpu::PinnedBuffer pinned;
  const std::byte* from = pinned.reserve(kPiece);
  const auto to = bench.queue.array<std::byte>(kPiece);
  return bench.seconds_each(2, [&] { bench.queue.copy(to.data(), from, kPiece); }) * bytes / kPiece;
}

double cusparse_pass_seconds(const DataView& host_rows) {
  const MatrixView& x = host_rows.x;
  const std::int64_t entries = x.row_starts[x.rows];
  if (entries > INT32_MAX) throw Error("too many entries for cuSPARSE's 32-bit offsets");
  const auto* values = static_cast<const float*>(x.values);
  const HostCsr csr{x.columns,
                    {x.row_starts, x.row_starts + x.rows + 1},
                    {x.column_indices, x.column_indices + entries},
                    {values, values + entries}};
  const Bench bench;
  Queue& queue = bench.queue;
  const auto labels = queue.upload(std::span(host_rows.labels, x.rows));
  const auto theta = queue.zeros<float>(x.columns), gradient = queue.zeros<float>(x.columns);
  const auto z = queue.zeros<float>(x.rows);
  const Product forward(queue, csr, theta.data(), z.data());
  const Product backward(queue, csr.transposed(), z.data(), gradient.data());
  return bench.seconds_each(kGpuRepeats, [&] {
    forward();
    to_residuals(queue, z.data(), labels.data(), x.rows);
    backward();
  });
}

std::shared_ptr<void> copy_to_gpu(const void* data, std::int64_t bytes) {
  const gpu::DeviceScope scope(gpu::choose_gpu({}));
  void* copy = nullptr;
  LRGPU_CHECK(cudaMalloc(&copy, bytes));
  std::shared_ptr<void> owner(copy, cudaFree);
  LRGPU_CHECK(cudaMemcpy(copy, data, bytes, cudaMemcpyHostToDevice));
  return owner;
}

}  // namespace lrgpu::bench
