# Both targets need the CUDA toolkit's headers. Without them the tests that use these are skipped.
set(homes $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda)
find_path(TRIVET_CUDA_INCLUDE cuda.h HINTS ${homes} PATH_SUFFIXES include)
find_path(TRIVET_CUDNN_INCLUDE cudnn_graph.h HINTS ${homes} PATH_SUFFIXES include)
find_library(TRIVET_NVRTC nvrtc HINTS ${homes} PATH_SUFFIXES lib64)
find_library(TRIVET_CUDNN cudnn HINTS ${homes} PATH_SUFFIXES lib64)
find_file(TRIVET_DRIVER_STUB stubs/libcuda.so HINTS ${homes} PATH_SUFFIXES lib64)
if(NOT (TRIVET_CUDA_INCLUDE AND TRIVET_CUDNN_INCLUDE AND TRIVET_NVRTC AND TRIVET_CUDNN
        AND TRIVET_DRIVER_STUB) OR CMAKE_CROSSCOMPILING)
  return()
endif()
add_library(trivet_cuda_headers INTERFACE)
target_include_directories(trivet_cuda_headers SYSTEM INTERFACE
  ${TRIVET_CUDA_INCLUDE} ${TRIVET_CUDNN_INCLUDE})
target_compile_options(trivet_cuda_headers INTERFACE -O0 -Wno-deprecated-declarations)

# The back end as one file, against the real headers. Its own declarations of the functions must
# then match theirs, and so must each constant, which becomes an assertion.
set(back_end ${PROJECT_SOURCE_DIR}/src/devices/cuda)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${back_end}/api_types.h)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src ${back_end}/*.cpp)
list(TRANSFORM sources REPLACE "(.+)" "#include \"\\1\"\n")
file(READ ${back_end}/api_types.h types)
string(REGEX MATCHALL "[A-Z][A-Za-z0-9_]+ = -?[0-9]+" constants "${types}")
list(TRANSFORM constants REPLACE "(.+) = (.+)" "static_assert(\\1 == \\2)@end@\n")
string(JOIN "" text ${sources} ${constants})
set(end ";")
file(CONFIGURE OUTPUT against_headers.cpp CONTENT "${text}" @ONLY)
add_library(trivet_cuda_against_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/against_headers.cpp)
target_compile_definitions(trivet_cuda_against_headers PRIVATE TRIVET_CUDA_HEADERS)
target_link_libraries(trivet_cuda_against_headers PRIVATE trivet trivet_cuda_headers)
set_target_properties(trivet_cuda_against_headers PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

trivet_add_device_library(trivet_cuda_stand_in
  stand_in/cublas.cpp stand_in/cudnn.cpp stand_in/driver.cpp stand_in/kernels.cpp)
target_link_libraries(trivet_cuda_stand_in PRIVATE trivet_cuda_headers)
target_compile_definitions(trivet_cuda_stand_in PRIVATE
  REAL_NVRTC="${TRIVET_NVRTC}" REAL_CUDNN="${TRIVET_CUDNN}" DRIVER_STUB="${TRIVET_DRIVER_STUB}"
  HOST_COMPILER="${CMAKE_CXX_COMPILER}")
target_link_options(trivet_cuda_stand_in PRIVATE LINKER:-Bsymbolic)
target_include_directories(trivet_cuda_stand_in PRIVATE ${PROJECT_SOURCE_DIR}/tests)
