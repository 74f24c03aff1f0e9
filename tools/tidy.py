"""Runs clang-tidy on the project's C++, in parallel, skipping what has passed before.

A pass is remembered under a hash of the tool, its settings, the compile command and every file that
the source includes, so checkouts in different places share the results.
"""

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = [ROOT / name for name in ("src", "tests", "examples", "bench")]
# Highway would otherwise have the same source parsed once for each instruction set.
CLANG_TIDY = ["clang-tidy", "--quiet", "--extra-arg=-DHWY_COMPILE_ONLY_STATIC"]

Unit = dict[str, str]  # an entry of compile_commands.json


@cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@cache
def tool_fingerprint() -> str:
    version = subprocess.check_output([*CLANG_TIDY, "--version"], text=True)
    return f"{CLANG_TIDY} {version} {digest(ROOT / '.clang-tidy')}"


def included_files(unit: Unit) -> list[Path]:
    command = shlex.split(unit["command"])
    output = command.index("-o")
    del command[output : output + 2]
    rule = subprocess.check_output([*command, "-M"], cwd=unit["directory"], text=True)
    return [Path(unit["directory"], name) for name in shlex.split(rule.replace("\\\n", " "))[1:]]


def fingerprint(unit: Unit) -> str:
    command = unit["command"].replace(str(ROOT), "")
    parts = [tool_fingerprint(), command, *map(digest, included_files(unit))]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def check(unit: Unit, passes: Path) -> bool:
    record = passes / fingerprint(unit)
    if record.exists():
        return True
    command = [*CLANG_TIDY, "-p", unit["directory"], unit["file"]]
    run = subprocess.run(command, capture_output=True, text=True)
    if run.returncode:
        print(run.stdout or run.stderr, flush=True)
        return False
    record.touch()
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("passes", type=Path, help="the folder in which passes are remembered")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--only", type=Path, nargs="+", default=FOLDERS, help="files or folders")
    args = parser.parse_args()
    args.passes.mkdir(parents=True, exist_ok=True)
    units = [
        unit
        for unit in json.loads((args.build / "compile_commands.json").read_text())
        if any(Path(unit["file"]).resolve().is_relative_to(path.resolve()) for path in args.only)
    ]
    with ThreadPoolExecutor(args.jobs) as pool:
        passed = sum(pool.map(lambda unit: check(unit, args.passes), units))
    print(f"clang-tidy: {passed} of {len(units)} files pass")
    sys.exit(not units or passed < len(units))


if __name__ == "__main__":
    main()
