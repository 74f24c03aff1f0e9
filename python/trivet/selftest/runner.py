"""Runs the case list on a device, in both modes, against the CPU in eager mode."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import trivet

from .._doctor.worker import Worker, WorkerLost
from .cases import all_cases
from .comparison import Mismatch, Target, check
from .notation import Case

MODES = ("eager", "graph")
SECONDS_FOR_A_CASE = 300

# The worker is forked after this is filled, so a number names a case.
_cases = cache(all_cases)


@dataclass(frozen=True)
class Outcome:
    case: Case
    failure: str | None
    uses_host: bool


def _target_for(device: str) -> Target:
    # The last bit of this factor is lost in float16, and in TF32 and HF32, which have as few bits.
    factor = trivet.full((64, 64), 1 + 2**-12, device=device)
    product = factor @ trivet.eye(64, device=device)
    is_float16 = bool((product.cpu() == 1).all())
    return Target(device, MODES, is_float16, trivet._C.saturates(device))


def _run_case(number: int, target: Target) -> tuple[str | None, bool]:
    trivet.backends.cudnn.allow_tf32 = False  # which is on by default, as in PyTorch
    trivet.devices.reset_rewrites()
    try:
        check(_cases()[number], trivet, target)
    except Mismatch as mismatch:
        return str(mismatch), False
    except Exception as error:
        return f"{type(error).__name__}: {error}", False
    return None, any(rewrite.is_host_fallback for rewrite in trivet.devices.rewrites())


class SelfTest:
    """The cases whose file, line or code contains `only`. They run in another process, so one that
    crashes or hangs is a failure like any other."""

    def __init__(self, device: str, only: str = "") -> None:
        self.numbers = [i for i, x in enumerate(_cases()) if only in f"{x.place} {x.text}"]
        if not self.numbers:
            raise ValueError(f"no case contains {only!r}; try a family such as matmul.py, or an op")
        self._worker = Worker(SECONDS_FOR_A_CASE)
        with self._worker:
            self.target: Target = self._worker.call(_target_for, device)

    def run(self) -> Iterator[Outcome]:
        with self._worker:
            for number in self.numbers:
                yield Outcome(_cases()[number], *self._attempt(number))

    def _attempt(self, number: int) -> tuple[str | None, bool]:
        try:
            failure, uses_host = self._worker.call(_run_case, number, self.target)
        except WorkerLost as error:
            return str(error), False
        if failure is not None:
            try:
                self._worker.call(_target_for, self.target.device)
            except (WorkerLost, RuntimeError):
                self._worker.stop()  # a card's fault may last as long as the process
        return failure, uses_host
