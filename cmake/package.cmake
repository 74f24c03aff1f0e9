if(SKBUILD)
  # A wheel holds the library beside the extension; pyproject.toml adds the Python files.
  set_target_properties(_C PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS trivet _C LIBRARY DESTINATION trivet)
  install(FILES ${TRIVET_GENERATED}/_ops.pyi DESTINATION trivet)
  # From pip's folder of scripts, the package lies at one of these places.
  set(python_folder python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
  foreach(packages lib/${python_folder}/site lib64/${python_folder}/site lib/${python_folder}/dist)
    set_property(TARGET trivet-infer APPEND
      PROPERTY INSTALL_RPATH $ORIGIN/../${packages}-packages/trivet)
  endforeach()
  install(TARGETS trivet-infer RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  configure_file(cmake/trivet.in bin/trivet @ONLY)
endif()
