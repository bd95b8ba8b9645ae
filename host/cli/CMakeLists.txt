# The lr_gpu program. lrgpu_cli holds all of it, main included, so that tests can link it with
# another GPU back end.
include(GNUInstallDirs)
set(plugin_folder ${CMAKE_INSTALL_LIBDIR}/lrgpu)
cmake_path(ABSOLUTE_PATH plugin_folder BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE full)
file(RELATIVE_PATH to_plugins ${CMAKE_INSTALL_FULL_BINDIR} ${full})
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/mpi_plugin.cpp$")
add_library(lrgpu_cli OBJECT ${sources})
target_include_directories(lrgpu_cli PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(lrgpu_cli PUBLIC fmt::fmt ${CMAKE_DL_LIBS}
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
set_source_files_properties(job.cpp PROPERTIES COMPILE_DEFINITIONS
  "LRGPU_MPI_PLUGIN=\"lr_gpu_mpi.so\";LRGPU_PLUGIN_DIR=\"${to_plugins}\"")

add_executable(lr_gpu)
target_link_libraries(lr_gpu PRIVATE lrgpu_cli lrgpu_synthetic lrgpu)
set_target_properties(lr_gpu PROPERTIES
  BUILD_RPATH "$ORIGIN" INSTALL_RPATH "$ORIGIN;$ORIGIN/${to_libraries}")
install(TARGETS lr_gpu RUNTIME COMPONENT program)

if(LRGPU_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
endif()
if(LRGPU_MPI AND MPI_CXX_FOUND)
  add_library(lr_gpu_mpi MODULE mpi_plugin.cpp)
  target_include_directories(lr_gpu_mpi PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(lr_gpu_mpi PRIVATE MPI::MPI_CXX)
  set_target_properties(lr_gpu_mpi PROPERTIES PREFIX "" INSTALL_RPATH_USE_LINK_PATH ON)
  add_dependencies(lr_gpu lr_gpu_mpi)
  install(TARGETS lr_gpu_mpi LIBRARY DESTINATION ${plugin_folder} COMPONENT program)
else()
  message(STATUS "No MPI: lr_gpu will refuse to run as one of several ranks")
endif()
