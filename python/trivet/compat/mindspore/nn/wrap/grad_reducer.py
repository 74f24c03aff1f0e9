"""Training wrappers import this whether or not they run on several devices."""

from __future__ import annotations

from typing import Any

from ..layer.basic import Identity


class DistributedGradReducer(Identity):
    """The sum, or the mean, over a group of one process."""

    def __init__(self, parameters: Any, mean: Any = None, degree: Any = None, **_: Any) -> None:
        if degree not in (None, 1):
            raise NotImplementedError(f"Trivet runs one process, got degree={degree}")
        super().__init__()
