import json
import os
import subprocess
import tracemalloc
from pathlib import Path

import pytest
from launcher import output_of

import trivet
from trivet.serialization._checkpoints import write_safetensors

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def failing_files(tmp_path_factory):
    library = tmp_path_factory.mktemp("preloaded") / "failing_files.so"
    command = [os.environ.get("CC", "cc"), "-shared", "-fPIC", HERE / "failing_files.c", "-ldl"]
    subprocess.run([*command, "-o", library], check=True)
    return str(library)


@pytest.mark.parametrize("failure", ["kill", "full disk"])
def test_the_old_or_the_new_file_loads_whenever_a_save_fails(
    failure, mode, failing_files, tmp_path
):
    arguments = [HERE / "programs/failing_saves.py", tmp_path / "第 1 次 训练", failure]
    printed = output_of("--mode", mode, *arguments, env={"LD_PRELOAD": failing_files})
    histories = json.loads(printed)
    assert len(histories) == 8
    for name, seen in histories.items():
        assert (seen[:3], seen[-1]) == (["old"] * 3, "new"), name


@pytest.mark.parametrize(
    "save", [trivet.save, lambda values, path: write_safetensors(path, values, checksum=True)]
)
def test_saving_holds_no_copy_of_the_tensors(save, tmp_path):
    values = {str(i): trivet.ones(1 << 18) for i in range(8)}
    save(values, tmp_path / "imports what it needs")
    tracemalloc.start()
    try:
        save(values, tmp_path / "file")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < values["0"].nbytes
