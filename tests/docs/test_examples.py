"""The manual's examples run, and print what it shows. tests/manual.py has the notation."""

import ast
import fcntl
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from launcher import command
from manual import PAGES, ROOT, blocks_of, in_one_line, is_shown_by

PRELUDES = Path(__file__).with_name("preludes")
LAUNCHER_OPTIONS = {"torch-npu.md": ["--simulate", "Ascend910B4"]}
BLOCKS = [block for page in PAGES for block in blocks_of(page)]
# Each example is the file example.py in its turn, and a form feed ends what it prints.
SESSION = """
import json, pathlib, sys

names = {"__name__": "__main__"}
for place, text in json.load(sys.stdin):
    print("running", place, file=sys.stderr)
    pathlib.Path("example.py").write_text(text)
    exec(compile(text, "example.py", "exec"), names)
    print(end="\\f", flush=True)
"""


def is_python_example(block):
    return block.language == "python" and not block.words.keys() & {"fragment", "file", "from"}


def has_examples(page):
    return any(is_python_example(block) or "run" in block.words for block in blocks_of(page))


def run_python(page, folder):
    blocks = blocks_of(page)
    examples = [(block.place, block.text) for block in blocks if is_python_example(block)]
    if not examples:
        return
    prelude = PRELUDES / f"{page.stem}.py"
    examples.insert(0, ("the prelude", prelude.read_text() if prelude.exists() else ""))
    options = LAUNCHER_OPTIONS.get(page.name, [])
    run = command("run", *options, "-c", SESSION, input=json.dumps(examples), cwd=folder)
    assert run.returncode == 0, run.stderr
    outputs, printed = iter(run.stdout.split("\f")[1:]), ""
    for block in blocks:
        if is_python_example(block):
            printed = next(outputs)
        elif "output" in block.words:
            assert is_shown_by(block.text, printed), f"{block.place} is not:\n{printed}"


def run_commands(block, folder, variables):
    for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.text, re.MULTILINE):
        run = subprocess.run(
            ["bash", "-c", f"exec 2>&1; {line}"],
            cwd=folder,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            text=True,
            timeout=300,
        )
        is_right = run.returncode == 0 and (not shown or is_shown_by(shown, run.stdout))
        assert is_right, f"{block.place}: `{line}` gave {run.returncode}:\n{run.stdout}"


@pytest.fixture(scope="session")
def installed_library(tmp_path_factory):
    """Moved after it is installed, to a path with a space."""
    folder = tmp_path_factory.mktemp("installed")
    with open(ROOT / "build/cmake_install.cmake") as script:
        fcntl.flock(script, fcntl.LOCK_EX)  # installing writes in the build folder too
        subprocess.run(["cmake", "--install", ROOT / "build", "--prefix", folder / "a"], check=True)
    return (folder / "a").rename(folder / "new place")


@pytest.mark.parametrize("page", [*filter(has_examples, PAGES)], ids=lambda page: page.name)
def test_a_page_runs(page, tmp_path, request):
    blocks = blocks_of(page)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for block in blocks:
        if "file" in block.words:
            (tmp_path / block.words["file"]).write_text(block.text)
    run_python(page, tmp_path)

    path = [ROOT / "build/bin", Path(sys.executable).parent, os.environ["PATH"]]
    variables = {"PATH": os.pathsep.join(map(str, path))}
    for block in (block for block in blocks if "run" in block.words):
        if "$ cmake " in block.text:
            variables["CMAKE_PREFIX_PATH"] = str(request.getfixturevalue("installed_library"))
        run_commands(block, tmp_path, variables)


def test_the_installed_program_finds_its_library(installed_library):
    printed = subprocess.check_output([installed_library / "bin/trivet-infer", "--version"])
    assert printed.startswith(b"trivet-infer ")


def test_fragments_are_python():
    for block in BLOCKS:
        if block.language == "python" and "from" not in block.words:
            assert ast.parse(block.text, block.place).body


def test_excerpts_are_current():
    outdated = [
        block.place
        for block in BLOCKS
        if "from" in block.words
        and in_one_line(block.text) not in in_one_line((ROOT / block.words["from"]).read_text())
    ]
    assert outdated == []


def test_no_word_of_the_notation_is_misspelt():
    used = {word for block in BLOCKS for word in block.words}
    assert used <= {"fragment", "output", "run", "file", "from"}


@pytest.mark.parametrize(
    ("found", "is_shown"),
    [("loss  0.501 at a:3", True), ("loss 0.52 at a:3", False), ("loss 0.500 at a:4", False)],
)
def test_the_comparison_of_outputs(found, is_shown):
    assert is_shown_by("loss 0.500 at ...:3", found) == is_shown
