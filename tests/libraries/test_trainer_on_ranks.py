from pathlib import Path

import pytest
from launcher import output_of
from replay import IS_LONG

import trivet


@pytest.mark.skipif(not IS_LONG, reason="imports transformers three times: make test-libraries")
def test_two_ranks_give_the_weights_of_one_process(tmp_path):
    program = Path(__file__).parent / "programs/trainer.py"
    output_of(program, cwd=tmp_path)
    output_of("--nproc", 2, program, cwd=tmp_path)
    alone, together = (trivet.load(tmp_path / f"{size}.pt") for size in (1, 2))
    trivet.testing.assert_close(together, alone, rtol=0, atol=1e-5)
