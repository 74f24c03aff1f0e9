trivet_add_device_library(trivet_npu
  cann.cpp chips.cpp kernels.cpp launcher.cpp memory.cpp npu_device.cpp programs.cpp)

add_subdirectory(simulator)
