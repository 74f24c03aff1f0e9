execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 3 CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_C NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN trivet ${binding_sources})
target_link_libraries(_C PRIVATE trivet)
target_compile_definitions(_C PRIVATE TRIVET_VERSION="${PROJECT_VERSION}")

# A development build is imported straight from the checkout.
if(NOT SKBUILD)
  set_target_properties(_C PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_SOURCE_DIR}/python/trivet)
endif()
