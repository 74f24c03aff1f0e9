execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 3 CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS *.cpp)
# A crash report names its frames from the symbol table.
nanobind_add_module(_C NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS NB_DOMAIN trivet ${binding_sources})
target_link_libraries(_C PRIVATE trivet)
target_compile_definitions(_C PRIVATE TRIVET_VERSION="${PROJECT_VERSION}")

# A development build is imported straight from the checkout.
if(NOT SKBUILD)
  set(package ${PROJECT_SOURCE_DIR}/python/trivet)
  set_target_properties(_C PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  add_custom_target(trivet_stubs
    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${TRIVET_GENERATED}/_ops.pyi ${package})
  add_dependencies(trivet_stubs trivet_generated_ops)
  add_dependencies(_C trivet_stubs)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/trivet.in ${PROJECT_BINARY_DIR}/bin/trivet @ONLY)
endif()
