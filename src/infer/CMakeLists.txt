add_executable(trivet-infer main.cpp npy.cpp)
target_link_libraries(trivet-infer PRIVATE trivet)
target_compile_definitions(trivet-infer PRIVATE TRIVET_VERSION="${PROJECT_VERSION}")
set_target_properties(trivet-infer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
