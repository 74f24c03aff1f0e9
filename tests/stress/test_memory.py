from pathlib import Path

import pytest
from launcher import output_of

PROGRAM = Path(__file__).parent / "programs/long_job.py"
# One huge page, and as much again for the C library's heap.
MOST_MEGABYTES = 4.2


@pytest.mark.parametrize("job", ["train", "serve", "train_in_a_new_thread", "compile_new_code"])
def test_memory_is_flat_once_the_caches_are_full(job, mode):
    printed = output_of("--mode", mode, PROGRAM, job, 2000, env={"OMP_NUM_THREADS": "1"})
    first, *_, last = map(float, printed.split())
    assert last - first < MOST_MEGABYTES
