"""A pipeline's random choices.

Each depends only on the seed, the epoch, the stage and the row, and not on the choices before it.
So a pipeline can start at any step without computing the rows that it skips.
"""

from __future__ import annotations

import random
import threading
from typing import Any, NamedTuple

import numpy

Key = tuple[int, ...]

seed: int | None = None
key_of_the_job: int | None = None  # that its ranks share
_outside_pipelines = random.Random()


def set_seed(new_seed: int) -> None:
    global seed
    seed = new_seed
    _outside_pipelines.seed(new_seed)


def new_key() -> Key:
    return (random.SystemRandom().getrandbits(32) if seed is None else seed % 2**32,)


def key_for_iterator(number: int) -> Key:
    """Without a seed too, all ranks shuffle alike, so that their shards are disjoint."""
    return (key_of_the_job, number) if seed is None and key_of_the_job is not None else new_key()


class Pass(NamedTuple):
    """One pass over a dataset, with the keys of its order and of its transforms' draws."""

    epoch: int
    order: Key
    draws: Key

    def part(self, index: int) -> Pass:
        return Pass(self.epoch, (*self.order, index), (*self.draws, index))

    def ordering(self, stage: int) -> numpy.random.RandomState:
        return numpy.random.RandomState([*self.order, stage])


class _Row(threading.local):
    key: Key | None = None
    generator: random.Random | None = None


_row = _Row()


def call_for_row(key: Key, function: Any, *args: Any) -> Any:
    """Calls `function`, in which `draws` gives the stream of `key`."""
    outer = _row.key, _row.generator
    _row.key, _row.generator = key, None
    try:
        return function(*args)
    finally:
        _row.key, _row.generator = outer


def draws() -> random.Random:
    if _row.key is None:
        return _outside_pipelines
    if _row.generator is None:
        _row.generator = random.Random(repr(_row.key))
    return _row.generator
