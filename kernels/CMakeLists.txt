# Defines lrgpu_gpu, and LRGPU_GPU_LINKED: the libraries that it needs.
add_library(lrgpu_gpu OBJECT no_gpu.cpp)
target_include_directories(lrgpu_gpu PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
