# Only the headers are needed: the loader and CLBlast are opened at run time.
find_path(OPENCL_INCLUDE_DIR CL/cl.h)
if(NOT OPENCL_INCLUDE_DIR)
  message(STATUS "CL/cl.h was not found, so the OpenCL back end is left out")
  return()
endif()
trivet_add_device_library(trivet_opencl loader.cpp opencl_device.cpp queue.cpp)
target_include_directories(trivet_opencl SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})
target_link_libraries(trivet_opencl PRIVATE trivet_gpu)
