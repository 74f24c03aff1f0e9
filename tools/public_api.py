"""Fails if a recorded name, argument, flag or variable is gone. It runs under `trivet run`."""

import argparse
import sys
import warnings
from collections.abc import Iterator

from promises import record, surface
from promises.record import Record
from promises.signatures import takes_every_call


def path_of(section: str, name: str) -> str:
    return f"{section}.{name}" if ":" in section else f"{section}:{name}"


def losses(recorded: Record) -> Iterator[str]:
    commands = surface.commands_and_variables()
    for section, names in recorded.items():
        if section.startswith("$"):
            gone = names.keys() - commands.get(section, {})
            yield from (f"{section[2:]}: {word} is gone" for word in sorted(gone))
            continue
        for name, signatures in names.items():
            path = path_of(section, name)
            if surface.find(path) is surface.ABSENT:
                yield f"{path} is gone"
            elif signatures and (present := surface.signatures_at(path)):
                for old in signatures:
                    if not any(takes_every_call(new, old) for new in present):
                        yield f"{path} took ({old}), and takes ({') or ('.join(present)})"


def extended(recorded: Record, mindspore_python: str) -> Record:
    """With what is public now. What an original has dropped meanwhile stays."""
    paths = [path_of(title, name) for title, names in recorded.items() for name in names]
    paths = [path for path in paths if not path.startswith(("$", "mindtorch"))]
    paths += surface.paths_in_original(sys.executable, surface.modules_of("torch", "."))
    face = surface.modules_of("mindspore", "compat/mindspore")
    paths += surface.paths_in_original(mindspore_python, face)
    found: Record = {}
    surface.add_names([*paths, *surface.paths_matching(surface.OWN)], found)
    titles = sorted(found, key=lambda title: (title.startswith("mind"), title.replace(":", " ")))
    found = surface.commands_and_variables() | {title: found[title] for title in titles}
    surface.add_names(surface.paths_matching(surface.MINDTORCH), found)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--extend", metavar="PYTHON", help="then record what is new; this Python has real MindSpore"
    )
    python = parser.parse_args().extend
    warnings.simplefilter("ignore")
    recorded = record.read()
    found = extended(recorded, python) if python else None  # before MindTorch is imported
    if lost := list(losses(recorded)):
        sys.exit("\n".join(["Programs rely on what a release had:", *lost]))
    if found:
        record.write(found)


if __name__ == "__main__":
    main()
