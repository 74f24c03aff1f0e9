"""MindSpore's networks cross between the two frameworks as files, in both directions.

from_mindspore.tar.xz holds what `networks.py export` wrote under MindSpore 2.10, less ResNet-50.
"""

import tarfile
from pathlib import Path

import pytest
from launcher import output_of
from mindspore_answers import REAL_PYTHON, run_real

NETWORKS = Path(__file__).with_name("networks.py")
needs_real = pytest.mark.skipif(not REAL_PYTHON, reason="needs real MindSpore: make test-mindspore")


def check(report):
    assert "FAILED" not in report, report
    assert "passed" in report


def test_files_that_mindspore_wrote(tmp_path):
    with tarfile.open(NETWORKS.with_name("from_mindspore.tar.xz")) as archive:
        for member in archive:
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    check(output_of(NETWORKS, "run", tmp_path))


def test_exported_cells_are_loaded_again(tmp_path):
    check(
        output_of(NETWORKS, "export", tmp_path, "lenet", "resnet_dynamic", "lstm", "sizes_dynamic")
    )
    check(output_of(NETWORKS, "run", tmp_path))


@needs_real
def test_trivet_runs_what_real_mindspore_exports(tmp_path):
    check(run_real(NETWORKS, "export", tmp_path))
    check(output_of(NETWORKS, "run", tmp_path))


@needs_real
def test_real_mindspore_runs_what_trivet_exports(tmp_path):
    check(output_of(NETWORKS, "export", tmp_path))
    check(run_real(NETWORKS, "run", tmp_path))
