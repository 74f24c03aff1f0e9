"""tests/python/utils/test_data_workers.py has more ways for a worker to fail."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from launcher import output_of

PROGRAM = Path(__file__).parent / "programs/loading.py"
EXPECTED = ["28.0", "ZeroDivisionError", "RuntimeError", "RuntimeError"]


def test_workers_load_or_give_an_error_in_a_folder_of_any_name(mode, tmp_path):
    (folder := tmp_path / "我的 数据").mkdir()
    program = shutil.copy(PROGRAM, folder / "训练 一.py")
    assert output_of("--mode", mode, program, cwd=folder).split() == EXPECTED


def test_batches_are_far_larger_than_dev_shm(mode):
    user = ["--map-root-user"] * (os.geteuid() != 0)
    script = 'mount -t tmpfs -o size=64k tmpfs /dev/shm && exec "$@"'
    prefix = ["unshare", "--mount", *user, "sh", "-c", script, "sh"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user may not make mount namespaces")
    assert output_of("--mode", mode, PROGRAM, prefix=prefix).split() == EXPECTED
