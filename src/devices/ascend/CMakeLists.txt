trivet_add_device_library(trivet_npu
  cann.cpp chips.cpp kernels.cpp launcher.cpp memory.cpp npu_device.cpp programs.cpp)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/simulator/CMakeLists.txt)
  add_subdirectory(simulator)
endif()
