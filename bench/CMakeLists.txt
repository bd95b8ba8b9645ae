# lr_gpu_bench. Google Benchmark's --benchmark_filter chooses among its cases.
find_package(benchmark REQUIRED CONFIG)

add_executable(lr_gpu_bench cpu_read.cpp fit_bench.cpp harness.cpp pass_bench.cpp upload_bench.cpp)
target_link_libraries(lr_gpu_bench PRIVATE lrgpu_synthetic lrgpu benchmark::benchmark fmt::fmt hwy::hwy)
if(LRGPU_GPU_LINKED)
  lrgpu_compile_cuda(lr_gpu_bench)
  target_sources(lr_gpu_bench PRIVATE gpu_baselines.cu)
else()
  target_sources(lr_gpu_bench PRIVATE no_gpu_baselines.cpp)
endif()
