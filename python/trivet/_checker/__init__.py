"""`trivet check`. The comparisons are src/kernel/checker's; this counts steps and tells the result.

`session` runs in each process of the program, and `report` joins what they leave.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .session import Session

# Only in a process that is being checked.
running: Session | None = None
