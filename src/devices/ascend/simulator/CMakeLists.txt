# As objects, because the simulator's own tests link them too.
add_library(trivet_npu_simulator_objects OBJECT
  aclnn.cpp arithmetic.cpp card.cpp contexts.cpp executor.cpp matrix_operators.cpp memory.cpp
  operators.cpp runtime.cpp streams.cpp virtual_memory.cpp)
target_link_libraries(trivet_npu_simulator_objects PUBLIC trivet Threads::Threads)
trivet_add_device_library(trivet_npu_simulator $<TARGET_OBJECTS:trivet_npu_simulator_objects>)
