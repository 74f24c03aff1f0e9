# All of Trivet under one sanitizer, for `make sanitize`. It is made to compile quickly.
cmake_minimum_required(VERSION 3.22)
project(TrivetSanitized LANGUAGES CXX)

set(SANITIZER address CACHE STRING "address (with undefined behaviour), or thread")
include(flags.cmake)
cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)

set(CMAKE_BUILD_TYPE Sanitized)
set(TRIVET_TESTS ON CACHE BOOL "")
set(TRIVET_NATIVE ON CACHE BOOL "")
# The kernels' own flags are given to every file, so that one precompiled header serves all.
add_compile_options(-O0 -g1 -march=native -mtune=generic ${TRIVET_SANITIZER_${SANITIZER}})
add_link_options(${TRIVET_SANITIZER_${SANITIZER}})
add_subdirectory(${root} trivet)

target_precompile_headers(trivet PRIVATE <algorithm> <array> <atomic> <cmath> <functional> <map>
  <memory> <mutex> <set> <span> <unordered_map> <variant> <vector> ${root}/src/kernel/call.h)
target_precompile_headers(_C PRIVATE <algorithm> <nanobind/nanobind.h> ${root}/src/tensor/tensor.h)

# A package of its own, so that the checkout's keeps its ordinary extensions.
set(package ${PROJECT_BINARY_DIR}/python/trivet)
set_target_properties(_C _crash PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB entries RELATIVE ${root}/python/trivet ${root}/python/trivet/*)
list(FILTER entries EXCLUDE REGEX "\\.so$|__pycache__")
foreach(entry ${entries})
  file(CREATE_LINK ${root}/python/trivet/${entry} ${package}/${entry} SYMBOLIC)
endforeach()
