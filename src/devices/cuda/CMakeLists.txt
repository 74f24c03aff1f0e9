trivet_add_device_library(trivet_cuda
  attention.cpp batch_norm.cpp context.cpp convolution.cpp cuda_device.cpp cudnn.cpp kernels.cpp
  layers.cpp libraries.cpp queue.cpp)
target_link_libraries(trivet_cuda PRIVATE trivet_gpu)
