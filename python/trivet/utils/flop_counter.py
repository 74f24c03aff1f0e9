"""Counts the operations of matrix products, convolutions and attention, module by module."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from .. import _C, nn
from ..nn.modules import _hooks
from ..profiler._events import EventList, FunctionEvent
from ..profiler._recording import Options, Recording

__all__ = ["FlopCounterMode"]

_RANGE = "flop counter: "
_EVERYTHING = "Global"
_ELEMENTWISE = ("aten::add", "aten::mul")  # the profiler counts these as well


def _enclosing(event: FunctionEvent | None) -> Iterator[FunctionEvent]:
    """An event and those around it. A node of the backward pass is inside its forward op."""
    while event is not None:
        yield event
        event = event.forward or event.cpu_parent


def _readable(count: int) -> str:
    for suffix, size in ("T", 1e12), ("B", 1e9), ("M", 1e6), ("K", 1e3):
        if count >= size:
            return f"{count / size:.3f}{suffix}"
    return str(count)


class FlopCounterMode:
    """A multiplication and an addition count as two. The counts are ready when the block ends."""

    def __init__(self, mods: Any = None, depth: int = 2, display: bool = True) -> None:
        self.depth, self.display = depth, display
        self.flop_counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._names: dict[nn.Module, str] = {}
        self._ranges: list[_C.ProfileRange] = []

    def _begin(self, module: nn.Module, _: object) -> None:
        if module not in self._names:
            for name, inner in module.named_modules(prefix=type(module).__name__):
                self._names.setdefault(inner, name)
        self._ranges.append(_C.begin_range(_RANGE + self._names[module]))

    def _end(self, *_: object) -> None:
        if self._ranges:  # or else the module was entered before the block
            self._ranges.pop().end()

    def __enter__(self) -> FlopCounterMode:
        self.flop_counts.clear()
        self._recording = Recording(Options(flops=True), with_modules=False)
        self._undo = ExitStack()
        self._undo.callback(self._recording.stop)
        self._undo.enter_context(_hooks.register_module_forward_pre_hook(self._begin))
        self._undo.enter_context(_hooks.register_module_forward_hook(self._end, always_call=True))
        return self

    def __exit__(self, *exception: object) -> None:
        self._undo.close()
        events: EventList[FunctionEvent] = EventList()
        self._recording.add_to(events)
        for event in events:
            if event.flops and event.name not in _ELEMENTWISE:
                around = [outer.name for outer in _enclosing(event)]
                modules = {name.removeprefix(_RANGE) for name in around if name.startswith(_RANGE)}
                for name in (_EVERYTHING, *modules):
                    self.flop_counts[name][event.name.replace("::", ".")] += event.flops
        if self.display:
            print(self.get_table())

    def get_flop_counts(self) -> dict[str, dict[str, int]]:
        """By the module's path, or "Global" for all, and then by the op's name."""
        return {name: dict(counts) for name, counts in self.flop_counts.items()}

    def get_total_flops(self) -> int:
        return sum(self.flop_counts.get(_EVERYTHING, Counter()).values())

    def get_table(self, depth: int | None = None) -> str:
        depth = self.depth if depth is None else depth
        rows = []
        for name in sorted(self.flop_counts, key=lambda name: (name != _EVERYTHING, name)):
            if depth is None or name.count(".") < depth:
                indent, counts = " " * name.count("."), self.flop_counts[name]
                rows.append((indent + name, counts.total()))
                rows += [(f"{indent} - {op}", count) for op, count in counts.items()]
        width = max([len("Module"), *(len(label) for label, _ in rows)])
        total = self.get_total_flops()
        lines = [f"{label:{width}}{_readable(n):>12}{n / total:>10.2%}" for label, n in rows]
        return "\n".join([f"{'Module':{width}}{'FLOP':>12}{'% Total':>10}", *lines])
