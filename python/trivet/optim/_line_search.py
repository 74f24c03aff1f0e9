"""A search for a step that meets the strong Wolfe conditions (Nocedal and Wright, section 3.5)."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from trivet import Tensor

SUFFICIENT_DECREASE = 1e-4
CURVATURE = 0.9
SMALLEST_MOVE = 1e-9


class Trial(NamedTuple):
    """The objective at one distance along the search direction."""

    distance: float
    loss: float
    slope: float
    gradient: Tensor


def cubic_minimum(a: Trial, b: Trial, lowest: float, highest: float) -> float:
    """The minimum of the cubic through both trials, within bounds; their middle if it has none."""
    if a.distance > b.distance:
        a, b = b, a
    width = b.distance - a.distance
    try:
        bend = a.slope + b.slope - 3 * (b.loss - a.loss) / width
        root = math.sqrt(bend * bend - a.slope * b.slope)
        minimum = b.distance - width * (b.slope + root - bend) / (b.slope - a.slope + 2 * root)
    except (ValueError, ZeroDivisionError):
        minimum = math.nan
    return (lowest + highest) / 2 if math.isnan(minimum) else min(max(minimum, lowest), highest)


class WolfeSearch:
    """`reach` is the direction's largest element, and `budget` the trials after the first."""

    def __init__(
        self, evaluate: Callable[[float], Trial], start: Trial, reach: float, budget: int
    ) -> None:
        self.evaluate = evaluate
        self.start = start
        self.reach = reach
        self.budget = budget
        self.retries = 0

    def run(self, distance: float) -> Trial:
        """Steps further out until a trial is good enough, or an acceptable one lies behind it."""
        last, trial = self.start, self.evaluate(distance)
        while self.retries < self.budget:
            if self._too_high(trial) or (self.retries > 1 and trial.loss >= last.loss):
                return self._zoom(last, trial)
            if self._flat_enough(trial):
                return trial
            if trial.slope >= 0:
                return self._zoom(last, trial)
            nearest = trial.distance + 0.01 * (trial.distance - last.distance)
            last, trial = (
                trial,
                self._retry(cubic_minimum(last, trial, nearest, 10 * trial.distance)),
            )
        return _by_loss(self.start, trial)[0]

    def _zoom(self, a: Trial, b: Trial) -> Trial:
        best, other = _by_loss(a, b)
        crowded = False
        while self.retries < self.budget:
            left, right = sorted((best.distance, other.distance))
            if (right - left) * self.reach < SMALLEST_MOVE:
                break
            distance, crowded = _clear_of_ends(
                cubic_minimum(best, other, left, right), left, right, crowded
            )
            trial = self._retry(distance)
            if self._too_high(trial) or trial.loss >= best.loss:
                best, other = _by_loss(best, trial)
            elif self._flat_enough(trial):
                return trial
            elif trial.slope * (other.distance - best.distance) >= 0:
                best, other = trial, best
            else:
                best = trial
        return best

    def _retry(self, distance: float) -> Trial:
        self.retries += 1
        return self.evaluate(distance)

    def _too_high(self, trial: Trial) -> bool:
        return (
            trial.loss > self.start.loss + SUFFICIENT_DECREASE * trial.distance * self.start.slope
        )

    def _flat_enough(self, trial: Trial) -> bool:
        return abs(trial.slope) <= -CURVATURE * self.start.slope


def _by_loss(a: Trial, b: Trial) -> tuple[Trial, Trial]:
    return (a, b) if a.loss <= b.loss else (b, a)


def _clear_of_ends(distance: float, left: float, right: float, crowded: bool) -> tuple[float, bool]:
    """One trial may come close to a bracket's end, but two running would stall the search."""
    margin = 0.1 * (right - left)
    inside = min(max(distance, left + margin), right - margin)
    if inside == distance or crowded or distance in (left, right):
        return inside, False
    return distance, True
