find_package(GTest REQUIRED CONFIG)

# Optimising the tests' own code takes far longer than it saves.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Og>)

# A GoogleTest program from the .cpp files of one folder.
function(lrgpu_add_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE lrgpu fmt::fmt GTest::gmock_main ${ARGN})
  add_test(NAME ${folder} COMMAND ${folder}_tests)
endfunction()

lrgpu_add_tests(io csv ${LRGPU_HEADER_ONLY} ${LRGPU_CODECS})
lrgpu_add_tests(formats TBB::tbb ${LRGPU_HEADER_ONLY})
target_compile_definitions(formats_tests PRIVATE
  LRGPU_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/formats/fixtures")
lrgpu_add_tests(stats lrgpu_synthetic)
lrgpu_add_tests(optim Eigen3::Eigen)

include(device_tests.cmake)
set_source_files_properties(solvers/optimality.cpp PROPERTIES COMPILE_OPTIONS -O2)  # it has long loops

add_test(NAME program COMMAND python3 -m pytest -q -p no:cacheprovider cli
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(program PROPERTIES ENVIRONMENT LR_GPU=$<TARGET_FILE:lr_gpu>)

if(NOT LRGPU_SANITIZE)
  add_test(NAME sweep
    COMMAND python3 -B ${PROJECT_SOURCE_DIR}/scripts/sweep.py --quick --program $<TARGET_FILE:lr_gpu>)
  add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install/run.sh ${PROJECT_BINARY_DIR})
endif()

get_property(tests DIRECTORY PROPERTY TESTS)
set_tests_properties(${tests} PROPERTIES TIMEOUT 600)
