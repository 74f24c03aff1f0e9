# The system's package first, and a pinned download otherwise.
include(FetchContent)

function(trivet_fetch name repository tag)
  FetchContent_Declare(${name} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ON)
  FetchContent_GetProperties(${name})
  if(NOT ${name}_POPULATED)
    FetchContent_Populate(${name})
    add_subdirectory(${${name}_SOURCE_DIR} ${${name}_BINARY_DIR} EXCLUDE_FROM_ALL)
  endif()
endfunction()

find_package(Threads REQUIRED)

find_package(fmt 9 QUIET)
if(NOT fmt_FOUND)
  trivet_fetch(fmt https://github.com/fmtlib/fmt.git 9.1.0)
endif()

find_package(hwy 1.0.3 QUIET)
if(NOT hwy_FOUND)
  foreach(part CONTRIB EXAMPLES INSTALL TESTS)
    set(HWY_ENABLE_${part} OFF CACHE BOOL "")
  endforeach()
  trivet_fetch(hwy https://github.com/google/highway.git 1.0.3)
  add_library(hwy::hwy ALIAS hwy)
endif()

find_package(ZLIB QUIET)
if(NOT ZLIB_FOUND)
  trivet_fetch(zlib https://github.com/madler/zlib.git v1.3.1)
  add_library(ZLIB::ZLIB ALIAS zlibstatic)
endif()

# Headers only; its own build would add tests and tools.
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
add_library(protozero INTERFACE)
if(PROTOZERO_INCLUDE_DIR)
  target_include_directories(protozero SYSTEM INTERFACE ${PROTOZERO_INCLUDE_DIR})
else()
  FetchContent_Declare(protozero GIT_REPOSITORY https://github.com/mapbox/protozero.git
    GIT_TAG v1.7.1 GIT_SHALLOW ON SOURCE_SUBDIR include)
  FetchContent_MakeAvailable(protozero)
  target_include_directories(protozero SYSTEM INTERFACE ${protozero_SOURCE_DIR}/include)
endif()

if(TRIVET_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
else()
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
endif()
