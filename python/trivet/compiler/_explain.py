"""Shows what graph mode does with a function."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType
from typing import Any

from .. import _C

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


@dataclass(frozen=True)
class Flush:
    """One run of recorded calls, and the program's line that set it off."""

    filename: str
    line: int
    is_early: bool
    reason: str
    op: str
    recorded_calls: int
    planned_calls: int
    planned_bytes: int
    was_cached: bool
    planning_seconds: float
    text: str
    graphviz: str

    def __str__(self) -> str:
        return f"{self.filename}:{self.line}: {self.reason}" + (f" ({self.op})" if self.op else "")


@dataclass(frozen=True)
class Explanation:
    result: Any
    flushes: list[Flush]

    @property
    def recorded_calls(self) -> int:
        return sum(flush.recorded_calls for flush in self.flushes)

    @property
    def planned_calls(self) -> int:
        return sum(flush.planned_calls for flush in self.flushes)

    @property
    def planned_bytes(self) -> int:
        """The most that any one plan holds beyond what was in use when it started."""
        return max((flush.planned_bytes for flush in self.flushes), default=0)

    @property
    def early_flushes(self) -> list[Flush]:
        return [flush for flush in self.flushes if flush.is_early]

    def text(self) -> str:
        """Each plan's calls, with the programs of the fused ones."""
        return "\n".join(f"{flush.text}flush at {flush}\n" for flush in self.flushes)

    def graphviz(self) -> str:
        """Each plan as a graph in the DOT language."""
        return "".join(flush.graphviz for flush in self.flushes)

    def __str__(self) -> str:
        lines = [
            f"calls: {self.recorded_calls} recorded, {self.planned_calls} after fusion",
            f"planned memory: {self.planned_bytes:,} bytes",
            f"early flushes: {len(self.early_flushes)}",
        ]
        return "\n".join(lines + [f"  {flush}" for flush in self.early_flushes])


def _programs_line() -> tuple[str, int]:
    frame: FrameType = sys._getframe()
    while frame.f_back is not None and frame.f_code.co_filename.startswith(PACKAGE):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def explain(function: Callable[..., Any]) -> Callable[..., Explanation]:
    """`explain(f)(*args)` runs `f` once in graph mode, with all its effects, and reports on it."""

    def run(*args: Any, **kwargs: Any) -> Explanation:
        flushes: list[Flush] = []

        def note(*report: Any) -> None:
            flushes.append(Flush(*_programs_line(), *report))

        def whole() -> Any:
            return _C.call_in_region(function, args, kwargs, True, False)

        # Stepping out of any enclosing region first keeps its calls out of the report.
        result = _C.call_in_region(_C.call_observed, (whole, note), {}, False, False)
        return Explanation(result, flushes)

    return run
