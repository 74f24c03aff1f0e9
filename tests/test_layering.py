"""Includes follow the direction of dependency."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src"
# A folder may include those before it.
CORE = ["base", "tensor", "kernel", "graph", "autograd", "ops", "model", "devices"]
ORDER = [*CORE, "infer", "crash", "python"]
FOLDERS = sorted(path.name for path in SOURCE.iterdir() if path.is_dir())


def visible_from(folder):
    if folder == "crash":  # it is loaded without the library
        return {"crash"}
    if folder == "devices":
        return {"base", "tensor", "kernel", "devices"}
    return set(ORDER[: ORDER.index(folder) + 1])


@pytest.mark.parametrize("folder", FOLDERS)
def test_folder_includes_only_those_below(folder):
    forbidden = {*ORDER, "trivet.h", ".."} - visible_from(folder)
    offences = [
        f"{path.relative_to(SOURCE)} includes {header}"
        for path in (SOURCE / folder).rglob("*")
        if path.suffix in (".h", ".cpp")
        for header in re.findall(r'^#\s*include ["<](.+?)[">]', path.read_text(), re.MULTILINE)
        if header.split("/")[0] in forbidden
    ]
    assert offences == []
