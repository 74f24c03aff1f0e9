#!/bin/bash
# Runs tests under a sanitizer, from the root of a checkout. Any report fails them.
#
#   run.sh address|thread quick|all
set -euo pipefail

sanitizer=$1

# Some tests ask for more memory than there is, and some start threads in a forked child.
export ASAN_OPTIONS=allocator_may_return_null=1
export TSAN_OPTIONS=allocator_may_return_null=1:halt_on_error=1:die_after_fork=0
export UBSAN_OPTIONS=print_stacktrace=1

# Older sanitizers cannot start under the wider address randomization of newer kernels.
launch=(env)
if setarch -R true 2>/dev/null; then launch=(setarch -R env); fi

"${launch[@]}" "build/tests/sanitize/quick-$sanitizer" --gtest_brief=1
[ "$2" = all ] || exit 0

runtime=libtsan.so
tests=(tests/graph/test_random_programs.py tests/stress/test_threads.py)
if [ "$sanitizer" = address ]; then
  runtime=libasan.so
  tests+=(tests/ops/test_cases.py tests/stress/test_scaling.py tests/kernel/test_channels_last.py)
  tests+=(tests/kernel/test_legalizer.py tests/model/test_{tracing,every_op,stored_files}.py)
fi
launch+=(LD_PRELOAD="$("${CXX:-c++}" -print-file-name=$runtime) $PWD/build/libtrivet-$sanitizer.so")
"${launch[@]}" build/tests/trivet_tests --gtest_brief=1
# The interpreter frees little at its exit. A report ends the process, so pytest must not hold it.
"${launch[@]}" ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 PYTHONPATH=python \
  python -m pytest -q --capture=sys "${tests[@]}"
