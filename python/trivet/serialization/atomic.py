"""Replaces a file's contents all at once, or not at all."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

_OPEN_FILES = "/proc/self/fd"


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Gives a file to write, which takes the place of `path` if the block ends normally."""
    path = os.fspath(path)
    if not _can_be_replaced(path):
        with open(path, "wb") as file:
            yield file
        return
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".trivet-{os.urandom(8).hex()}.tmp")
    try:
        with _open_unnamed(os.path.dirname(target)) or open(draft, "xb") as file:
            _copy_permissions(target, file.fileno())
            yield file
            file.flush()
            os.fsync(file.fileno())
            if file.name != draft:
                _give_name(file.fileno(), draft)
            _move(draft, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)


def _can_be_replaced(path: str) -> bool:
    """Otherwise it is opened as it is, to be written in place or refused by the system."""
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError:
        return bool(os.path.basename(path))
    folder = os.path.dirname(os.path.realpath(path))
    writable = os.access(path, os.W_OK) and os.access(folder, os.W_OK)
    return stat.S_ISREG(mode) and writable and not _names_a_descriptor(path)


def _names_a_descriptor(path: str) -> bool:
    """As /dev/stdout does. Whoever holds that descriptor would never see a replacement."""
    while os.path.islink(path):
        folder = os.path.realpath(os.path.dirname(path))
        if folder.startswith("/proc/"):
            return True
        path = os.path.join(folder, os.readlink(path))
    return False


def _open_unnamed(folder: str) -> IO[bytes] | None:
    """A file that even a kill does not leave behind, where the file system has such files."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir(_OPEN_FILES):
        with suppress(OSError):
            return open(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


def _give_name(descriptor: int, path: str) -> None:
    # Only with a folder's descriptor does os.link follow the link in /proc.
    open_files = os.open(_OPEN_FILES, os.O_RDONLY)
    try:
        os.link(str(descriptor), path, src_dir_fd=open_files)
    finally:
        os.close(open_files)


def _copy_permissions(source: str, descriptor: int) -> None:
    with suppress(FileNotFoundError):
        status = os.stat(source)
        for owner in (-1, status.st_uid):  # the group at least, since only root gives files away
            with suppress(OSError):
                os.fchown(descriptor, owner, status.st_gid)
        with suppress(PermissionError):  # on a file system without modes
            os.fchmod(descriptor, stat.S_IMODE(status.st_mode))


def _move(draft: str, target: str) -> None:
    try:
        os.replace(draft, target)
    except OSError as error:
        # A file mounted into a container, or another's in a sticky folder, can only be written.
        if error.errno not in (errno.EBUSY, errno.EPERM):
            raise
        shutil.copyfile(draft, target)
