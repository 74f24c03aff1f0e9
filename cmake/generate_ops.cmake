# Headers and registrations for the ops, from their declarations; see src/ops/support/op.h.
set(TRIVET_GENERATED ${PROJECT_BINARY_DIR}/generated)

file(GLOB op_families CONFIGURE_DEPENDS src/ops/*.cpp)
file(GLOB generator_sources CONFIGURE_DEPENDS tools/generate_ops.py tools/opgen/*.py)
set(generated_files ${TRIVET_GENERATED}/ops/all.h ${TRIVET_GENERATED}/_ops.pyi)
foreach(source ${op_families})
  get_filename_component(family ${source} NAME_WE)
  list(APPEND generated_files ${TRIVET_GENERATED}/ops/${family}.h ${TRIVET_GENERATED}/ops/${family}.inc)
endforeach()

add_custom_command(
  OUTPUT ${TRIVET_GENERATED}/stamp
  BYPRODUCTS ${generated_files}
  COMMAND Python::Interpreter ${PROJECT_SOURCE_DIR}/tools/generate_ops.py
    ${PROJECT_SOURCE_DIR}/src/ops ${TRIVET_GENERATED}
  COMMAND ${CMAKE_COMMAND} -E touch ${TRIVET_GENERATED}/stamp
  DEPENDS ${op_families} ${generator_sources}
  COMMENT "Generating op declarations"
  VERBATIM)
add_custom_target(trivet_generated_ops DEPENDS ${TRIVET_GENERATED}/stamp)
