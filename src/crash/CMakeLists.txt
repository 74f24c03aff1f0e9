# Every interpreter under `trivet run` loads this at its start, so it needs neither libtrivet nor the
# C++ library.
Python_add_library(_crash MODULE WITH_SOABI module.cpp native_stack.cpp report.cpp symbols.cpp)
target_include_directories(_crash PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(_crash PRIVATE TRIVET_VERSION="${PROJECT_VERSION}")
target_compile_options(_crash PRIVATE -fno-exceptions -fvisibility=hidden)
# Binding a function at its first call would run the dynamic linker in the signal handler.
target_link_options(_crash PRIVATE LINKER:--as-needed LINKER:-z,now LINKER:-z,nodelete)
add_dependencies(_C _crash)
if(NOT SKBUILD)
  set_target_properties(_crash PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_SOURCE_DIR}/python/trivet)
endif()
