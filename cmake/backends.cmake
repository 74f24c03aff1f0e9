# A shared library that lies beside libtrivet, in the build folder and in a wheel, and is loaded at
# first use. The back end for the devices of one type is the library named trivet_<type>.
function(trivet_add_device_library name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE trivet Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(${name} PRIVATE LINKER:--no-undefined LINKER:-z,nodelete)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  if(TARGET _C)
    add_dependencies(_C ${name})
  endif()
  set_property(GLOBAL APPEND PROPERTY TRIVET_DEVICE_LIBRARIES ${name})
endfunction()

file(GLOB backend_lists CONFIGURE_DEPENDS src/devices/*/CMakeLists.txt)
foreach(list ${backend_lists})
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
# Those that are installed. The tests add theirs later.
get_property(device_libraries GLOBAL PROPERTY TRIVET_DEVICE_LIBRARIES)
