# Part of each GPU back end's library, and not a back end itself.
add_library(trivet_gpu STATIC EXCLUDE_FROM_ALL
  dialect.cpp indexing.cpp interpreter.cpp kernel_cache.cpp kernel_folder.cpp launch.cpp map.cpp
  matmul.cpp nest.cpp pool.cpp program_code.cpp reduce.cpp rows.cpp runner.cpp source.cpp)
target_link_libraries(trivet_gpu PUBLIC trivet)
