find_package(GTest REQUIRED CONFIG)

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
lrgpu_add_tests(formats ${LRGPU_HEADER_ONLY})
target_compile_definitions(formats_tests PRIVATE
  LRGPU_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/formats/fixtures")
lrgpu_add_tests(stats)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/device_tests.cmake)
  include(device_tests.cmake)
endif()
