if(SKBUILD)
  # A wheel holds the library beside the extension; pyproject.toml adds the Python files.
  set_target_properties(_C PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS trivet _C LIBRARY DESTINATION trivet)
  install(FILES ${TRIVET_GENERATED}/_ops.pyi DESTINATION trivet)
else()
  configure_file(cmake/trivet.in bin/trivet @ONLY)
endif()
