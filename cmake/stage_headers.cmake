# Copies the core's headers from `sources` and `generated` to `staged`. Their includes gain the prefix
# trivet/, so that a program's own "base/error.h" is never taken for Trivet's.
function(stage root)
  list(TRANSFORM ARGN PREPEND ${root}/)
  file(GLOB_RECURSE headers RELATIVE ${root} ${ARGN})
  foreach(header ${headers})
    file(READ ${root}/${header} text)
    string(REPLACE "#include \"" "#include \"trivet/" text "${text}")
    file(WRITE ${staged}/${header} "${text}")
  endforeach()
endfunction()

file(REMOVE_RECURSE ${staged})
stage(${sources} trivet.h base/*.h tensor/*.h kernel/*.h graph/*.h autograd/*.h ops/*.h model/*.h)
stage(${generated} ops/*.h)
