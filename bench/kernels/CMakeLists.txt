# oneDNN is a peer and no dependency, so the target exists only where it is installed.
# Its own CMake package would ask for OpenCL's headers.
find_path(DNNL_INCLUDE_DIR dnnl.hpp)
find_library(DNNL_LIBRARY dnnl)
if(NOT DNNL_INCLUDE_DIR OR NOT DNNL_LIBRARY)
  return()
endif()
find_package(OpenMP REQUIRED)

add_executable(bench_kernels EXCLUDE_FROM_ALL main.cpp onednn.cpp peak.cpp)
target_include_directories(bench_kernels PRIVATE ..)
target_include_directories(bench_kernels SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
target_link_libraries(bench_kernels PRIVATE trivet hwy::hwy ${DNNL_LIBRARY} ${OpenMP_CXX_LIBRARIES})
set_source_files_properties(peak.cpp PROPERTIES COMPILE_OPTIONS "${TRIVET_KERNEL_FLAGS}")
set_target_properties(bench_kernels PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
