"""Writes the generated files for the ops in a folder: generate_ops.py OPS_DIR OUT_DIR"""

import sys
from pathlib import Path

from opgen import cpp, stubs
from opgen.declarations import read_declarations


def write_if_changed(path: Path, text: str) -> None:
    """Leaves an unchanged file alone, so that editing an op's body rebuilds one object."""
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def main() -> None:
    source, out = map(Path, sys.argv[1:])
    families = {path.stem: read_declarations(path) for path in sorted(source.glob("*.cpp"))}
    for family, ops in families.items():
        write_if_changed(out / "ops" / f"{family}.h", cpp.header(family, ops))
        write_if_changed(out / "ops" / f"{family}.inc", cpp.definitions(family, ops))
    includes = "".join(f'#include "ops/{family}.h"\n' for family in families)
    write_if_changed(out / "ops" / "all.h", "#pragma once\n" + includes)
    write_if_changed(out / "_ops.pyi", stubs.stub([op for ops in families.values() for op in ops]))


if __name__ == "__main__":
    main()
