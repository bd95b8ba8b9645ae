# The GPU back end's sources, which the tests compile a second time.
file(GLOB LRGPU_GPU_KERNEL_SOURCES CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cu)
file(GLOB LRGPU_GPU_HOST_SOURCES CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
list(FILTER LRGPU_GPU_HOST_SOURCES EXCLUDE REGEX "/(no_gpu|find_symbol)\\.cpp$")
