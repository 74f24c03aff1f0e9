#!/bin/bash
# Runs tests that were built with a sanitizer. Any report fails them.
#
#   run.sh PROGRAM             a program of C++ tests
#   run.sh SANITIZER FOLDER    the property tests, on the package that was built in the folder
set -euo pipefail

# Some tests ask for more memory than there is, and some start threads in a forked child.
export ASAN_OPTIONS=allocator_may_return_null=1
export TSAN_OPTIONS=allocator_may_return_null=1:halt_on_error=1:die_after_fork=0
export UBSAN_OPTIONS=print_stacktrace=1

# Older sanitizers cannot start under the wider address randomization of newer kernels.
launch=(env)
if setarch -R true 2>/dev/null; then launch=(setarch -R env); fi

if [ $# = 1 ]; then exec "${launch[@]}" "$1" --gtest_brief=1; fi

library() { "${CXX:-c++}" -print-file-name="$1.so"; }
tests=(tests/graph/test_random_programs.py tests/stress/test_threads.py)
if [ "$1" = address ]; then
  runtime=$(library libasan)
  tests+=(tests/ops/test_cases.py tests/stress/test_scaling.py tests/kernel/test_channels_last.py)
else
  runtime=$(library libtsan)
fi
# The interpreter frees little at its exit. A report ends the process, so pytest must not hold it.
exec "${launch[@]}" LD_PRELOAD="$runtime $(library libstdc++)" PYTHONPATH="$2/python" \
  ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 python -m pytest -q --capture=sys "${tests[@]}"
