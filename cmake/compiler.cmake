set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# -O3 is for the kernels; elsewhere it only lengthens the build.
set(TRIVET_OPTIMIZATION -O2 CACHE STRING "The level of a release build, outside the kernels")
set(CMAKE_CXX_FLAGS_RELEASE "${TRIVET_OPTIMIZATION} -DNDEBUG")

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With a base folder, checkouts in different places share their results.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

# An implicit multiply-add would make a fused program round differently from its steps.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno)

set(TRIVET_KERNEL_FLAGS $<$<CONFIG:Release>:-O3>)
if(TRIVET_NATIVE)
  list(APPEND TRIVET_KERNEL_FLAGS -march=native -mtune=generic -DHWY_COMPILE_ONLY_STATIC)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # AVX-512, AVX2 and an SSSE3 baseline, chosen at run time. NumPy asks for x86-64-v2 as well.
  list(APPEND TRIVET_KERNEL_FLAGS -march=x86-64-v2
    "-DHWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_SSSE3|HWY_EMU128|HWY_SCALAR)")
else()
  # The kernels keep vectors in arrays, which vectors of unknown length do not allow.
  list(APPEND TRIVET_KERNEL_FLAGS "-DHWY_DISABLED_TARGETS=~(HWY_NEON|HWY_EMU128|HWY_SCALAR)")
endif()
