# `cmake --install`: the C++ library, for `find_package(Trivet)`. See docs/cpp.md.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set_target_properties(trivet ${device_libraries} PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS trivet EXPORT TrivetTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS ${device_libraries} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})

file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(trivet-infer PROPERTIES INSTALL_RPATH $ORIGIN/${to_libraries})
install(TARGETS trivet-infer)

install(CODE "
  set(sources [[${PROJECT_SOURCE_DIR}/src]])
  set(generated [[${TRIVET_GENERATED}]])
  set(staged [[${PROJECT_BINARY_DIR}/staged/trivet]])
  include([[${CMAKE_CURRENT_LIST_DIR}/stage_headers.cmake]])")
install(DIRECTORY ${PROJECT_BINARY_DIR}/staged/trivet TYPE INCLUDE MESSAGE_NEVER)

# The headers use fmt, so a program needs the same one. One that the build fetched is installed
# where it cannot meet the system's.
if(NOT fmt_FOUND)
  set(bundled ${CMAKE_INSTALL_INCLUDEDIR}/trivet/bundled)
  get_target_property(fmt_folder fmt SOURCE_DIR)
  install(DIRECTORY ${fmt_folder}/include/fmt DESTINATION ${bundled})
  set_target_properties(fmt PROPERTIES PUBLIC_HEADER "") # its paths hold only in its own folder
  install(TARGETS fmt EXPORT TrivetTargets
    ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR}/trivet INCLUDES DESTINATION ${bundled})
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Trivet)
configure_file(cmake/TrivetConfig.cmake.in package/TrivetConfig.cmake @ONLY)
write_basic_package_version_file(package/TrivetConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_folder})
install(EXPORT TrivetTargets NAMESPACE Trivet:: DESTINATION ${package_folder})
