# Sanitized code is slow to compile. So each build here compiles again, unoptimized, only the sources
# that its tests are about, and takes the library's other objects as they are.

set(address_flags -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
set(thread_flags -fsanitize=thread)

# Gives `target` the whole library, with the sources under src/ that match `pattern` sanitized.
function(trivet_sanitize target sanitizer pattern)
  set(sources ${core_sources})
  list(FILTER sources INCLUDE REGEX "/src/(${pattern})\\.cpp$")
  target_sources(${target} PRIVATE ${sources}
    "$<FILTER:$<TARGET_OBJECTS:trivet>,EXCLUDE,/src/(${pattern})\\.cpp\\.o$>")
  add_dependencies(${target} trivet)
  target_include_directories(${target} PRIVATE $<TARGET_PROPERTY:trivet,INCLUDE_DIRECTORIES>)
  target_link_libraries(${target} PRIVATE
    fmt::fmt hwy::hwy ZLIB::ZLIB Threads::Threads ${CMAKE_DL_LIBS})
  target_compile_options(${target} PRIVATE -O0 -g1 ${${sanitizer}_flags})
  target_link_options(${target} PRIVATE ${${sanitizer}_flags})
  set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
endfunction()

# For `make sanitize`: libraries that are preloaded in the place of libtrivet. Ops run only under the
# host's lock.
set(thread_sources "(base|tensor|graph|devices/cpu)/.*|kernel/[^/]*")
set(address_sources ".*")

# For `make sanitize-quick`: programs with the code that threads share, and its tests.
string(JOIN | quick_sources base/long_call base/thread_pool tensor/caching_allocator tensor/storage
  kernel/layout_lock kernel/pending_work devices/cpu/gemm/weight_cache devices/cpu/host_allocator)

# After a precompiled header, GCC takes Highway's pragmas for a request to optimize, and then fails.
set_source_files_properties(${cpu_sources} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

foreach(sanitizer address thread)
  set(library trivet-${sanitizer})
  add_library(${library} MODULE)
  trivet_sanitize(${library} ${sanitizer} "${${sanitizer}_sources}")
  target_compile_options(${library} PRIVATE -march=native -mtune=generic -DHWY_COMPILE_ONLY_STATIC)
  target_precompile_headers(${library} PRIVATE <algorithm> <array> <atomic> <cmath> <functional>
    <map> <memory> <mutex> <set> <span> <unordered_map> ${PROJECT_SOURCE_DIR}/src/kernel/call.h)
  target_link_options(${library} PRIVATE
    LINKER:-Bsymbolic-functions LINKER:-soname,$<TARGET_SONAME_FILE_NAME:trivet>)
  set_target_properties(${library} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

  set(program quick-${sanitizer})
  add_executable(${program}
    ../base/thread_pool_test.cpp ../stress/threads_test.cpp ../tensor/caching_allocator_test.cpp)
  trivet_sanitize(${program} ${sanitizer} "${quick_sources}")
  target_link_libraries(${program} PRIVATE GTest::gtest_main)
endforeach()
