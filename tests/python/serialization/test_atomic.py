"""A save replaces the old file whole, or leaves it as it was."""

import io
import os
import pickle
import resource
import signal
import stat

import pytest
from launcher import python

import trivet
from trivet.serialization import _atomic


@pytest.fixture
def old(tmp_path):
    trivet.save("old", tmp_path / "model.pt")
    return tmp_path / "model.pt"


@pytest.fixture(params=["unnamed draft", "named draft"])
def either_draft(request, monkeypatch):
    if request.param == "named draft":
        monkeypatch.setattr(_atomic, "_TRY_UNNAMED_DRAFT", False)


def assert_untouched(path):
    assert trivet.load(path) == "old"
    assert os.listdir(path.parent) == [path.name]


def test_object_that_cannot_be_pickled(old):
    with pytest.raises((AttributeError, pickle.PicklingError)):
        trivet.save([trivet.ones(2), lambda: 0], old)
    assert_untouched(old)


def test_no_room(old, either_draft):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(RuntimeError, match=r"model\.pt: File too large"):
            trivet.save(trivet.ones(100_000), old)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_untouched(old)


def test_killed_while_writing(old):
    code = """
import resource, signal, sys, trivet
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
trivet.save(trivet.ones(100_000), sys.argv[1])
"""
    assert python("-B", "-c", code, old).returncode == -signal.SIGXFSZ
    assert_untouched(old)


def test_mode_and_symlink_stay(old, either_draft):
    old.chmod(0o640)
    link = old.with_name("latest.pt")
    link.symlink_to(old.name)
    trivet.save("new", link)
    assert link.is_symlink()
    assert (trivet.load(old), stat.S_IMODE(old.stat().st_mode)) == ("new", 0o640)
    assert sorted(os.listdir(old.parent)) == ["latest.pt", "model.pt"]


def test_new_file_has_the_usual_mode(old):
    old.with_name("other").touch()
    assert old.stat().st_mode == old.with_name("other").stat().st_mode


def test_pipe_is_written_in_place(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        trivet.save("sent", tmp_path / "pipe")
        assert trivet.load(io.BytesIO(reader.read())) == "sent"


def test_descriptor_is_written_in_place(old):
    with old.open("rb") as held:
        trivet.save("new", f"/dev/fd/{held.fileno()}")
        assert trivet.load(held) == "new"


@pytest.mark.parametrize(
    ("name", "cause"), [("missing/a.pt", "Parent directory"), (".", "Is a directory")]
)
def test_impossible_path(tmp_path, name, cause):
    with pytest.raises(RuntimeError, match=cause):
        trivet.save(0, tmp_path / name)
