cmake_minimum_required(VERSION 3.22)
project(Trivet VERSION 0.1.0 LANGUAGES CXX)

option(TRIVET_PYTHON "Build the Python extension" ON)
option(TRIVET_TESTS "Build the C++ tests and examples" OFF)
option(TRIVET_NATIVE "For development: compile the CPU kernels for this machine alone" OFF)

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/generate_ops.cmake)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS
  src/base/*.cpp src/tensor/*.cpp src/kernel/*.cpp src/graph/*.cpp src/autograd/*.cpp src/ops/*.cpp
  src/model/*.cpp src/devices/cpu/*.cpp src/devices/meta/*.cpp)
add_library(trivet SHARED ${core_sources})
add_dependencies(trivet trivet_generated_ops)
target_include_directories(trivet PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src> $<BUILD_INTERFACE:${TRIVET_GENERATED}>)
target_compile_features(trivet INTERFACE cxx_std_20)
target_link_libraries(trivet PUBLIC fmt::fmt PRIVATE hwy::hwy protozero ZLIB::ZLIB Threads::Threads)
target_link_libraries(trivet PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(trivet PRIVATE -fno-semantic-interposition)
# The pool's threads outlive any attempt to unload the library.
target_link_options(trivet PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,nodelete)

file(GLOB_RECURSE cpu_sources CONFIGURE_DEPENDS src/devices/cpu/*.cpp)
set_source_files_properties(${cpu_sources} PROPERTIES COMPILE_OPTIONS "${TRIVET_KERNEL_FLAGS}")
# Initializing a model spends its time in these two, whose loops are vectorized like a kernel's.
set_source_files_properties(src/tensor/generator.cpp src/ops/support/draws.cpp
  PROPERTIES COMPILE_OPTIONS "${TRIVET_KERNEL_FLAGS}")
# These run once for a file and not for a step, and take a third longer to compile at -O2.
file(GLOB_RECURSE model_sources CONFIGURE_DEPENDS src/model/*.cpp)
list(FILTER model_sources EXCLUDE REGEX "/(runner|calls)\\.cpp$|/files/")
set_source_files_properties(${model_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)

add_subdirectory(src/infer)
add_subdirectory(bench/kernels)
if(TRIVET_PYTHON)
  add_subdirectory(src/python)
  add_subdirectory(src/crash)
endif()
include(cmake/backends.cmake)
if(SKBUILD)
  include(cmake/wheel.cmake)
else()
  include(cmake/install.cmake)
endif()
if(TRIVET_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
endif()
