# A project of its own, because libFuzzer needs Clang and only the readers. scripts/fuzz.sh runs it.
cmake_minimum_required(VERSION 3.25)
project(lrgpu_fuzz LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)

cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
include(${root}/cmake/dependencies.cmake)

add_compile_options(-O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined
  -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS -ffunction-sections -fopenmp-simd -Wno-pass-failed)
add_link_options(-fsanitize=address,undefined -Wl,--gc-sections)

set(layers support data table io features)
list(TRANSFORM layers REPLACE ".+" "${root}/host/\\0/*.cpp")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layers})
add_library(readers STATIC ${sources} ${root}/host/model/model_file.cpp ${root}/kernels/no_gpu.cpp
  harness.cpp)
target_include_directories(readers PUBLIC ${root} ${root}/include)
target_compile_definitions(readers PRIVATE LRGPU_VERSION="0")
target_link_libraries(readers PUBLIC ${LRGPU_LINKED} ${LRGPU_HEADER_ONLY})

add_executable(make_seeds make_seeds.cpp)
target_link_libraries(make_seeds PRIVATE readers)

foreach(format delimited libsvm npy bin)
  add_executable(fuzz_${format} fuzz_data.cpp)
  target_compile_definitions(fuzz_${format} PRIVATE LRGPU_FUZZED_FORMAT=${format})
endforeach()
target_sources(fuzz_bin PRIVATE bin_mutator.cpp)
add_executable(fuzz_model fuzz_model.cpp)
foreach(target delimited libsvm npy bin model)
  target_sources(fuzz_${target} PRIVATE entry.cpp)
  target_link_libraries(fuzz_${target} PRIVATE readers -fsanitize=fuzzer)
endforeach()
