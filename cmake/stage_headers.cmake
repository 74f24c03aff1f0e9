# Copies the public headers, and those that they include, from `sources` and `generated` to `staged`.
# Their includes gain the prefix trivet/, so that a program's own "base/error.h" is never taken for
# Trivet's. docs/cpp.md says what each of these promises.
set(waiting trivet.h kernel/device.h kernel/versions.h tensor/caching_allocator.h)

file(REMOVE_RECURSE ${staged})
while(waiting)
  list(POP_FRONT waiting header)
  if(EXISTS ${staged}/${header})
    continue()
  elseif(EXISTS ${sources}/${header})
    file(READ ${sources}/${header} text)
  else()
    file(READ ${generated}/${header} text)
  endif()
  string(REGEX MATCHALL "#include \"[^\"]+" included "${text}")
  list(TRANSFORM included REPLACE "#include \"" "")
  list(APPEND waiting ${included})
  string(REPLACE "#include \"" "#include \"trivet/" text "${text}")
  file(WRITE ${staged}/${header} "${text}")
endwhile()
