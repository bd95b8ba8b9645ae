# The library's layers. Each is a folder and a target, and may include only those before it here.
set(LRGPU_LAYERS host/support host/data host/backend host/cpu kernels host/optim host/fit
  host/table host/inference host/io host/features host/model host/train host/pipeline host/report
  host/synthetic)

# Run as a script, it checks the includes of one FOLDER.
if(CMAKE_SCRIPT_MODE_FILE)
  list(FIND LRGPU_LAYERS ${FOLDER} position)
  math(EXPR count "${position} + 1")
  list(SUBLIST LRGPU_LAYERS 0 ${count} allowed)
  list(JOIN allowed "|" allowed)
  file(GLOB_RECURSE files ${FOLDER}/*.h ${FOLDER}/*.cpp ${FOLDER}/*.cuh ${FOLDER}/*.cu)
  foreach(file ${files})
    file(STRINGS ${file} includes REGEX "^#include \"")
    list(FILTER includes EXCLUDE REGEX "\"(lrgpu|hwy|${allowed})/")
    if(includes)
      message(SEND_ERROR "${file} includes a later layer: ${includes}")
    endif()
  endforeach()
  return()
endif()

# Makes `target` fail to build if `folder` includes a later layer.
function(lrgpu_check_layer target folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*)
  set(stamp ${CMAKE_CURRENT_BINARY_DIR}/${target}.checked)
  add_custom_command(OUTPUT ${stamp} DEPENDS ${files} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${folder} -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    COMMAND ${CMAKE_COMMAND} -E touch ${stamp} COMMENT "Checking the includes of ${folder}")
  target_sources(${target} PRIVATE ${stamp})
endfunction()

# Defines lrgpu_<name> from host/<name>, and appends its objects to LRGPU_LAYER_OBJECTS.
function(lrgpu_add_layer name)
  set(target lrgpu_${name})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS host/${name}/*.cpp)
  add_library(${target} OBJECT ${sources})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(${target} PRIVATE EIGEN_DONT_PARALLELIZE)
  target_link_libraries(${target} PRIVATE ${LRGPU_LINKED} ${LRGPU_HEADER_ONLY})
  lrgpu_check_layer(${target} host/${name})
  set(LRGPU_LAYER_OBJECTS ${LRGPU_LAYER_OBJECTS} $<TARGET_OBJECTS:${target}> PARENT_SCOPE)
endfunction()
