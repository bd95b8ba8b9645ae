# The suites that run on every device. Each is compiled once and linked twice: with the library,
# and with the emulation of a GPU.
add_subdirectory(emulation)

function(lrgpu_add_test_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${name} PUBLIC fmt::fmt Eigen3::Eigen GTest::gmock_main)
endfunction()

lrgpu_add_test_objects(test_devices backend/devices.cpp)

foreach(suite backend solvers)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/(devices|real_gpu)\\.cpp$")
  if(NOT sources)
    continue()
  endif()
  lrgpu_add_test_objects(${suite}_cases ${sources})
  add_executable(${suite}_tests backend/real_gpu.cpp)
  target_link_libraries(${suite}_tests PRIVATE ${suite}_cases test_devices lrgpu_synthetic lrgpu)
  # The sanitizers slow whole fits several times over. The back end's suite gives them every loop and
  # kernel, and the CPU every route of the solver, so large fits and repeats are left to the release build.
  set(left_out "")
  set(left_out_on_emulation "")
  if(LRGPU_SANITIZE AND suite STREQUAL solvers)
    set(left_out ":LargeData.*:*/reference")
    set(left_out_on_emulation "-LargeData.*:Scaling.*:Separable.*:*OnDevice.*:Properties.SameBits*")
  endif()
  add_test(NAME ${suite} COMMAND ${suite}_tests --gtest_filter=-*/gpu_*${left_out})
  add_test(NAME ${suite}_on_gpu COMMAND ${suite}_tests --gtest_filter=*/gpu_*)
  set_tests_properties(${suite}_on_gpu PROPERTIES
    SKIP_REGULAR_EXPRESSION "PASSED  . 0 tests.\n.  SKIPPED")

  if(TARGET lrgpu_emulated)
    add_executable(${suite}_emulated_tests emulation/emulated_gpu.cpp)
    target_link_libraries(${suite}_emulated_tests PRIVATE ${suite}_cases test_devices lrgpu_emulated)
    foreach(device emulated_single_pass emulated_cublas)
      add_test(NAME ${suite}_on_${device} COMMAND ${suite}_emulated_tests
        --gtest_filter=*/${device}${left_out_on_emulation})
      set_tests_properties(${suite}_on_${device} PROPERTIES ENVIRONMENT OPENBLAS_NUM_THREADS=1 COST 100)
    endforeach()
  endif()
endforeach()

target_link_libraries(backend_cases PUBLIC hwy::hwy)
foreach(instructions avx512 avx2)
  add_test(NAME backend_without_${instructions} COMMAND backend_tests --gtest_filter=*/cpu)
  set_tests_properties(backend_without_${instructions} PROPERTIES ENVIRONMENT LRGPU_WITHOUT=${instructions})
endforeach()

# These call the CUDA runtime themselves, so they need it or its emulation.
file(GLOB sources CONFIGURE_DEPENDS backend/cuda/*.cpp)
if(LRGPU_GPU_LINKED OR TARGET lrgpu_emulated)
  lrgpu_add_test_objects(cuda_cases ${sources})
  target_include_directories(cuda_cases SYSTEM PRIVATE ${LRGPU_CUDA_HEADERS})
endif()
if(LRGPU_GPU_LINKED)
  target_link_libraries(backend_tests PRIVATE cuda_cases)

  add_library(planted_spill OBJECT backend/planted_spill.cu)
  lrgpu_compile_cuda(planted_spill)
  set(check python3 -B ${PROJECT_SOURCE_DIR}/scripts/check_kernels.py)
  add_test(NAME kernel_check COMMAND ${check} $<TARGET_OBJECTS:lrgpu_gpu> COMMAND_EXPAND_LISTS)
  add_test(NAME kernel_check_sees_a_spill COMMAND ${check} $<TARGET_OBJECTS:planted_spill>)
  set_tests_properties(kernel_check kernel_check_sees_a_spill PROPERTIES SKIP_RETURN_CODE 77)
  set_tests_properties(kernel_check_sees_a_spill PROPERTIES
    PASS_REGULAR_EXPRESSION "spilling_kernel: [0-9]+ bytes of stack")
endif()

if(TARGET lrgpu_emulated)
  target_sources(backend_emulated_tests PRIVATE
    emulation/fallback_test.cpp emulation/resources_test.cpp)
  add_test(NAME gpu_fallback COMMAND backend_emulated_tests --gtest_filter=-*/*)
  set_tests_properties(gpu_fallback PROPERTIES ENVIRONMENT OPENBLAS_NUM_THREADS=1)
  target_link_libraries(backend_emulated_tests PRIVATE cuda_cases)
  if(TARGET lrgpu_cli)
    # The program, for trying --device gpu without one.
    add_executable(lr_gpu_emulated EXCLUDE_FROM_ALL)
    target_link_libraries(lr_gpu_emulated PRIVATE lrgpu_cli lrgpu_emulated)
  endif()
endif()
