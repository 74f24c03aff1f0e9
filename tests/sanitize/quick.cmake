# The quick part of `make sanitize`. Only the code that threads share is compiled again, with its
# tests, and linked with the library's other objects as they are.
include(${CMAKE_CURRENT_LIST_DIR}/flags.cmake)

set(shared_sources
  base/long_call.cpp base/thread_pool.cpp tensor/caching_allocator.cpp tensor/storage.cpp
  kernel/layout_lock.cpp kernel/pending_work.cpp
  devices/cpu/gemm/weight_cache.cpp devices/cpu/host_allocator.cpp)
list(JOIN shared_sources | shared_pattern)
list(TRANSFORM shared_sources PREPEND ${PROJECT_SOURCE_DIR}/src/)

add_custom_target(sanitized_tests)
foreach(sanitizer address thread)
  set(program trivet_tests_${sanitizer})
  add_executable(${program} EXCLUDE_FROM_ALL ${shared_sources}
    base/thread_pool_test.cpp stress/threads_test.cpp tensor/caching_allocator_test.cpp
    "$<FILTER:$<TARGET_OBJECTS:trivet>,EXCLUDE,/src/(model/|${shared_pattern})>")
  add_dependencies(${program} trivet)
  target_include_directories(${program} PRIVATE $<TARGET_PROPERTY:trivet,INCLUDE_DIRECTORIES>)
  target_link_libraries(${program} PRIVATE
    fmt::fmt hwy::hwy Threads::Threads ${CMAKE_DL_LIBS} GTest::gtest_main)
  target_compile_options(${program} PRIVATE -O0 -g1 ${TRIVET_SANITIZER_${sanitizer}})
  target_link_options(${program} PRIVATE ${TRIVET_SANITIZER_${sanitizer}})
  set_target_properties(${program} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(sanitized_tests ${program})
endforeach()
