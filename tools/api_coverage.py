"""Counts how many of the installed PyTorch's public names Trivet has, for docs/pytorch.md.

A name is public if its module lists it in `__all__`, or, without such a list, if it has no leading
underscore and is defined by PyTorch. Submodules are not counted as names.
"""

import argparse
import inspect
import pkgutil
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PAGE = Path(__file__).resolve().parents[1] / "docs" / "pytorch.md"
TABLE = re.compile(r"^\| Namespace \|.*\n(?:\|.*\n)+", re.MULTILINE)
NAMESPACES = """
    torch torch.Tensor torch.nn torch.nn.Module torch.nn.functional torch.nn.init torch.nn.utils
    torch.nn.utils.parametrizations torch.nn.utils.parametrize torch.nn.utils.prune
    torch.nn.utils.rnn torch.nn.attention torch.optim torch.optim.lr_scheduler torch.optim.swa_utils
    torch.autograd torch.autograd.functional torch.autograd.graph torch.func torch.linalg torch.fft
    torch.special torch.signal.windows torch.distributions torch.distributions.constraints
    torch.utils.data torch.utils.checkpoint torch.amp torch.random torch.serialization torch.hub
    torch.testing torch.jit torch.compiler torch.library torch.profiler torch.accelerator torch.cuda
    torch.distributed
"""
# The page names what a namespace lacks, if that is no more than this.
MOST_NAMED = 8


@dataclass
class Coverage:
    namespace: str
    present: list[str]
    absent: list[str]

    def row(self) -> str:
        named = ", ".join(f"`{name}`" for name in self.absent)
        lacks = named if len(self.absent) <= MOST_NAMED else f"{len(self.absent)} names"
        total = len(self.present) + len(self.absent)
        return f"| `{self.namespace}` | {len(self.present)} | {total} | {lacks} |\n"


def is_own(value: Any) -> bool:
    home = getattr(value, "__module__", None) or type(value).__module__
    return home.startswith("torch")


def public_names(holder: Any) -> list[str]:
    names = [name for name in getattr(holder, "__all__", dir(holder)) if not name.startswith("_")]
    if inspect.ismodule(holder):
        values = {name: getattr(holder, name) for name in names}
        is_listed = hasattr(holder, "__all__")
        names = [
            k for k, v in values.items() if not inspect.ismodule(v) and (is_listed or is_own(v))
        ]
    return sorted(set(names))


def works(path: str) -> bool:
    """Some dtypes and layouts exist only so that libraries can put them in tables."""
    try:
        return not hasattr(pkgutil.resolve_name(path), "_absence")
    except (AttributeError, ImportError):
        return False


def measure(namespace: str) -> Coverage:
    own, coverage = "trivet" + namespace.removeprefix("torch"), Coverage(namespace, [], [])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in public_names(pkgutil.resolve_name(namespace)):
            (coverage.present if works(f"{own}.{name}") else coverage.absent).append(name)
    return coverage


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("namespaces", nargs="*", help="list what these lack, and write nothing")
    if asked := parser.parse_args().namespaces:
        for coverage in map(measure, asked):
            print(f"{coverage.namespace}: {' '.join(coverage.absent)}")
        return
    rows = "".join(measure(namespace).row() for namespace in NAMESPACES.split())
    table = "| Namespace | Has | Of | Lacks |\n|---|--:|--:|---|\n" + rows
    PAGE.write_text(TABLE.sub(lambda _: table, PAGE.read_text()))


if __name__ == "__main__":
    main()
