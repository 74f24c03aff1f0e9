# What a wheel holds beside the Python files, which pyproject.toml adds. Every library lies in the
# package's folder, and finds the others there.
set(libraries trivet _C _crash ${device_libraries})
set_target_properties(${libraries} PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS ${libraries} LIBRARY DESTINATION trivet)
install(FILES ${TRIVET_GENERATED}/_ops.pyi DESTINATION trivet)

# Another machine may lack these. A static one is inside libtrivet, and every Python has zlib.
foreach(library fmt::fmt hwy::hwy)
  get_target_property(type ${library} TYPE)
  if(type STREQUAL SHARED_LIBRARY)
    install(PROGRAMS $<TARGET_FILE:${library}> DESTINATION trivet
      RENAME $<TARGET_SONAME_FILE_NAME:${library}>)
  endif()
endforeach()

# From pip's folder of scripts, the package lies at one of these places.
set(python_folder python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
foreach(packages lib/${python_folder}/site lib64/${python_folder}/site lib/${python_folder}/dist)
  set_property(TARGET trivet-infer APPEND
    PROPERTY INSTALL_RPATH $ORIGIN/../${packages}-packages/trivet)
endforeach()
install(TARGETS trivet-infer RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
