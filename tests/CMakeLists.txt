find_package(GTest REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(trivet_tests ${test_sources})
target_include_directories(trivet_tests PRIVATE .)
target_link_libraries(trivet_tests PRIVATE
  trivet trivet_gpu trivet_npu_simulator_objects GTest::gtest_main)
target_compile_options(trivet_tests PRIVATE -O0)
add_test(NAME trivet_tests COMMAND trivet_tests)

# Never built from here (see fuzz/CMakeLists.txt). This gives clang-tidy their compile commands.
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.cpp)
add_library(trivet_fuzz_sources OBJECT EXCLUDE_FROM_ALL ${fuzz_sources})
target_include_directories(trivet_fuzz_sources PRIVATE .)
target_link_libraries(trivet_fuzz_sources PRIVATE trivet protozero)

add_subdirectory(sanitize)

trivet_add_device_library(trivet_limited devices/limited/limited_device.cpp)
target_compile_options(trivet_limited PRIVATE -O0)

trivet_add_device_library(trivet_opencl_left_out ../src/devices/opencl/left_out.cpp)

add_subdirectory(devices/cuda)
