# A project of its own, since libFuzzer needs Clang. Only the code that parses is compiled again,
# with sanitizers; the ops come from the ordinary library.
cmake_minimum_required(VERSION 3.22)
project(TrivetFuzzers LANGUAGES CXX)

set(TRIVET_BUILD "" CACHE PATH "The folder in which libtrivet.so was built")
cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
include(${root}/cmake/compiler.cmake)
include(${root}/cmake/dependencies.cmake)

set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS")
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize=vptr,function
  -fno-sanitize-recover=all)

# The library goes on calling its own copies of these sources, so none of them may keep state.
set(model ${root}/src/model)
add_library(fuzzing OBJECT harness.cpp mutator.cpp
  ${model}/files/file_format.cpp ${model}/files/input_file.cpp ${model}/files/wire_reader.cpp)
target_include_directories(fuzzing PUBLIC ${root}/src ${root}/tests ${TRIVET_BUILD}/generated)
target_compile_options(fuzzing PUBLIC ${sanitizers})
target_link_options(fuzzing PUBLIC ${sanitizers})
# Clang and GCC give different symbols to some templates in fmt's library.
target_link_libraries(fuzzing PUBLIC
  ${TRIVET_BUILD}/libtrivet.so fmt::fmt-header-only protozero ZLIB::ZLIB)
set_source_files_properties(mutator.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=fuzzer,fuzzer-no-link)

function(add_fuzzer parser)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_executable(fuzz_${parser} ${parser}.cpp ${sources})
  target_link_libraries(fuzz_${parser} PRIVATE fuzzing)
endfunction()

add_fuzzer(checkpoint ${model}/checkpoint/*.cpp)
add_fuzzer(mindir ${model}/builder.cpp ${model}/mindir/*.cpp ${model}/mindir/read/*.cpp)
add_fuzzer(onnx ${model}/builder.cpp ${model}/onnx/*.cpp ${model}/onnx/read/*.cpp)
