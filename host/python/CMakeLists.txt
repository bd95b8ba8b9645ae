# The wheel: the extension, the lr_gpu program, and the shared libraries that the two need.
find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python_Development.Module_FOUND)
  message(FATAL_ERROR "Python's headers are missing. On Debian or Ubuntu:\n"
    "  sudo apt-get install python3-dev")
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_native NB_STATIC NB_SUPPRESS_WARNINGS NB_DOMAIN lrgpu ${sources})
target_link_libraries(_native PRIVATE lrgpu)
# Other extensions carry their own CUDA runtime, which must not be mixed with ours.
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)

if(NOT SKBUILD)
  # For work on the package: with python/ on PYTHONPATH, an edit to a .py file needs no build.
  set(package ${PROJECT_BINARY_DIR}/python/lrgpu)
  set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  file(MAKE_DIRECTORY ${package})
  file(GLOB modules CONFIGURE_DEPENDS lrgpu/*.py*)
  foreach(module IN LISTS modules)
    cmake_path(GET module FILENAME name)
    file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
  endforeach()
  return()
endif()

# The program lands in the environment's bin/, and the libraries in the package, wherever the
# installer's scheme puts that. Unlike a RUNPATH, an RPATH also serves the libraries' own needs.
set(python_lib python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
set(program_rpath lib/${python_lib}/site-packages lib64/${python_lib}/site-packages
  lib/${python_lib}/dist-packages .)
list(TRANSFORM program_rpath REPLACE ".+" "$ORIGIN/../\\0/lrgpu/libs")
set_target_properties(lr_gpu PROPERTIES INSTALL_RPATH "${program_rpath}")
set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN/libs")
foreach(target lr_gpu _native)
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
endforeach()

install(TARGETS lr_gpu _native
  RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python
  LIBRARY DESTINATION lrgpu COMPONENT python)
# What is compiled in, and so is found by a file of its package and not by the loader.
set(embedded ${Eigen3_DIR} ${CLI11_DIR} ${nlohmann_json_DIR} ${FastFloat_DIR})
if(LRGPU_GPU_LINKED)
  list(APPEND embedded $<TARGET_FILE:CUDA::cudart_static>)
endif()
install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY
  COMMAND \"${Python_EXECUTABLE}\" \"${CMAKE_CURRENT_SOURCE_DIR}/bundle_libraries.py\"
  --package \"\${CMAKE_INSTALL_PREFIX}/lrgpu\"
  --built \"$<TARGET_FILE:lr_gpu>\" \"$<TARGET_FILE:_native>\"
  --installed \"${SKBUILD_SCRIPTS_DIR}/lr_gpu\"
    \"\${CMAKE_INSTALL_PREFIX}/lrgpu/$<TARGET_FILE_NAME:_native>\"
  --embedded \"${embedded}\")" COMPONENT python)
