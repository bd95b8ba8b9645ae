cmake_minimum_required(VERSION 3.25)
project(lrgpu VERSION 0.1.0 LANGUAGES CXX)

option(LRGPU_CUDA "Build the GPU back end if there is a CUDA Toolkit" ON)
option(LRGPU_MPI "Build MPI support if there is an MPI" ON)
option(LRGPU_TESTS "Build the tests" OFF)
option(LRGPU_BENCHMARKS "Build the benchmarks" OFF)
option(LRGPU_SANITIZE "Build host code with AddressSanitizer and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(cmake/dependencies.cmake)

add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-fopenmp-simd;-fno-trapping-math;-fno-math-errno;-Wno-sign-compare;-Wno-missing-field-initializers>")
# At -O2, GCC otherwise vectorises only loops whose count it knows.
add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fvect-cost-model=dynamic>")
if(LRGPU_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${sanitizers};-O1;-g1;-D_GLIBCXX_ASSERTIONS>")
  add_link_options(${sanitizers})
endif()

# Everything but the GPU code. It is linked with lrgpu_gpu here, and in tests with an emulation.
add_library(lrgpu_host OBJECT)
target_include_directories(lrgpu_host PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(lrgpu_host PRIVATE LRGPU_VERSION="${PROJECT_VERSION}" EIGEN_DONT_PARALLELIZE)
target_link_libraries(lrgpu_host PUBLIC ${LRGPU_LINKED} PRIVATE ${LRGPU_HEADER_ONLY})
file(GLOB host_sources CONFIGURE_DEPENDS
  host/backend/*.cpp host/cpu/*.cpp host/features/*.cpp host/io/*.cpp host/solvers/*.cpp
  host/stats/*.cpp host/support/*.cpp host/train/*.cpp)
target_sources(lrgpu_host PRIVATE ${host_sources})

add_subdirectory(kernels)

add_library(lrgpu STATIC $<TARGET_OBJECTS:lrgpu_host> $<TARGET_OBJECTS:lrgpu_gpu>)
add_library(lrgpu::lrgpu ALIAS lrgpu)
target_compile_features(lrgpu PUBLIC cxx_std_20)
target_include_directories(lrgpu PUBLIC
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR};${PROJECT_SOURCE_DIR}/include>" $<INSTALL_INTERFACE:include>)
target_link_libraries(lrgpu PRIVATE ${LRGPU_LINKED} ${LRGPU_GPU_LINKED})

include(cmake/install.cmake)
add_subdirectory(host/cli)
if(SKBUILD)
  add_subdirectory(host/python)
endif()
if(LRGPU_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(LRGPU_BENCHMARKS)
  add_subdirectory(bench)
endif()
