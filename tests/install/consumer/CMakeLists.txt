cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

find_package(lrgpu 0.1 REQUIRED)  # a project written for an earlier release finds this one
add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE lrgpu::lrgpu)
