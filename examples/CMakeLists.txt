# Each example is a project of its own, written against the installed library. This gives them the
# same names in a checkout: Trivet::trivet and <trivet/trivet.h>.
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/include)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_BINARY_DIR}/include/trivet SYMBOLIC)
add_library(trivet_as_installed INTERFACE)
add_library(Trivet::trivet ALIAS trivet_as_installed)
target_include_directories(trivet_as_installed INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/include)
target_link_libraries(trivet_as_installed INTERFACE trivet)

add_subdirectory(cpp)
# The tests build this one against an installed copy; here it only gives clang-tidy its command.
add_subdirectory(device EXCLUDE_FROM_ALL)
