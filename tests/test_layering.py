"""Includes follow the direction of dependency, and files stay small."""

import re
import subprocess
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


def includes_under(folder):
    return [
        (path.relative_to(SOURCE), header)
        for path in (SOURCE / folder).rglob("*")
        if path.suffix in (".h", ".cpp")
        for header in re.findall(r'^#\s*include ["<](.+?)[">]', path.read_text(), re.MULTILINE)
    ]


@pytest.mark.parametrize("folder", FOLDERS)
def test_folder_includes_only_those_below(folder):
    forbidden = {*ORDER, "trivet.h", ".."} - visible_from(folder)
    offences = [
        f"{path} includes {header}"
        for path, header in includes_under(folder)
        if header.split("/")[0] in forbidden
    ]
    assert offences == []


def test_back_ends_keep_to_themselves():
    shared = {"opencl": "gpu", "cuda": "gpu", "simulator": "cpu"}
    offences = [
        f"{path} includes {header}"
        for path, header in includes_under("devices")
        if header.startswith("devices/")
        and header.split("/")[1] not in (path.parts[1], *map(shared.get, path.parts))
    ]
    assert offences == []


def test_only_what_the_public_headers_need_is_installed(tmp_path):
    root = SOURCE.parent
    places = {"sources": SOURCE, "generated": root / "build/generated", "staged": tmp_path}
    settings = [f"-D{name}={path}" for name, path in places.items()]
    subprocess.run(["cmake", *settings, "-P", root / "cmake/stage_headers.cmake"], check=True)
    installed = {str(path.relative_to(tmp_path)): path for path in tmp_path.rglob("*.h")}
    text = "".join(path.read_text() for path in installed.values())
    included = re.findall(r'#include "trivet/(.+)"', text)
    public = re.findall(r"^\| `<trivet/(.+?)>`", (root / "docs/cpp.md").read_text(), re.MULTILINE)
    assert installed.keys() == {*public, *included}


def test_no_file_has_grown_too_long():
    paths = [*SOURCE.rglob("*.h"), *SOURCE.rglob("*.cpp"), *SOURCE.parent.glob("python/**/*.py")]
    assert [path for path in paths if path.read_text().count("\n") > 1000] == []
