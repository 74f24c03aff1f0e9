"""Which steps of a loop are recorded."""

from collections.abc import Callable
from enum import Enum


class ProfilerAction(Enum):
    NONE = 0
    WARMUP = 1
    WARM_UP = 1  # as MindSpore spells it
    RECORD = 2
    RECORD_AND_SAVE = 3


Schedule = Callable[[int], ProfilerAction]


def schedule(
    *,
    wait: int,
    warmup: int,
    active: int,
    repeat: int = 0,
    skip_first: int = 0,
    skip_first_wait: int = 0,
) -> Schedule:
    """Cycles of `wait`, `warmup` and `active` steps: `repeat` of them, or for ever if that is 0."""
    if active < 1 or min(wait, warmup, repeat, skip_first) < 0:
        raise ValueError(
            "schedule: active must be positive and no count negative, got "
            f"{wait=}, {warmup=}, {active=}, {repeat=}, {skip_first=}"
        )
    cycle = [ProfilerAction.NONE] * wait + [ProfilerAction.WARMUP] * warmup
    cycle += [ProfilerAction.RECORD] * (active - 1) + [ProfilerAction.RECORD_AND_SAVE]
    origin = skip_first - wait if skip_first_wait else skip_first

    def action_at(step: int) -> ProfilerAction:
        cycles_done, position = divmod(step - origin, len(cycle))
        is_outside = step < skip_first or 0 < repeat <= cycles_done
        return ProfilerAction.NONE if is_outside else cycle[position]

    return action_at
