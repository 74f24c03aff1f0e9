"""Shows how the program's calls were fitted to the limits of its accelerator."""

from dataclasses import dataclass

from . import _C

__all__ = ["Rewrite", "reset_rewrites", "rewrites"]


@dataclass(frozen=True)
class Rewrite:
    """How often one line's calls met one limit, and what was done about it."""

    filename: str
    line: int
    op: str
    call: str
    limit: str
    remedy: str
    reason: str
    count: int

    @property
    def is_host_fallback(self) -> bool:
        return self.remedy == "host"

    def __str__(self) -> str:
        where = f"{self.filename}:{self.line}: {self.op}".rstrip(": ")
        return f"{where}: {self.count} x {self.remedy} ({self.call}: {self.reason})"


def rewrites() -> list[Rewrite]:
    """The rewrites since the start or the last reset, in the order of their lines."""
    return [Rewrite(*entry) for entry in _C.rewrite_counts()]


def reset_rewrites() -> None:
    """Forgets the counts, and which host fallbacks have had their warning."""
    _C.clear_rewrite_counts()
