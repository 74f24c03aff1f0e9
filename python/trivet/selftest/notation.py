"""Op tests in one line each.

    CASES = [op(lambda t, x, w: t.F.linear(x, w), floats(N, 5), floats(3, 5))]

`t` is a framework, and `t.F` its nn.functional. `N` is a size that each form of the case sets anew.
"""

import linecache
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

N = "N"


class Framework:
    def __init__(self, module: ModuleType) -> None:
        self.module = module

    def __getattr__(self, name: str) -> Any:
        return self.module.nn.functional if name == "F" else getattr(self.module, name)


@dataclass(frozen=True)
class Input:
    shape: tuple[int | str, ...]
    dtype: str
    low: Any
    high: Any
    grad: bool = False

    def sizes(self, n: int) -> tuple[int, ...]:
        return tuple(n if isinstance(size, str) else size for size in self.shape)

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        if self.dtype.startswith("complex"):
            return rng.uniform(self.low, self.high, (*self.sizes(n), 2)) @ np.array([1, 1j])
        if "float" in self.dtype:
            return rng.uniform(self.low, self.high, self.sizes(n))
        return rng.integers(self.low, self.high, self.sizes(n))


def floats(
    *shape: int | str,
    low: float = -2.0,
    high: float = 2.0,
    dtype: str = "float32",
    grad: bool = True,
) -> Input:
    return Input(shape, dtype, low, high, grad)


def positive(*shape: int | str, **options: Any) -> Input:
    return floats(*shape, low=0.25, high=3.0, **options)


def ints(*shape: int | str, low: int = -9, high: int = 10, dtype: str = "int64") -> Input:
    return Input(shape, dtype, low, high)


def indices(*shape: int | str, bound: int, dtype: str = "int64") -> Input:
    return Input(shape, dtype, 0, bound)


def bools(*shape: int | str) -> Input:
    return Input(shape, "bool", 0, 2)


@dataclass(frozen=True)
class Case:
    function: Callable[..., Any]
    inputs: tuple[Input, ...]
    raises: bool = False
    strides: bool = True
    order: int = 2

    @property
    def place(self) -> str:
        code = self.function.__code__
        return f"{Path(code.co_filename).name}:{code.co_firstlineno}"

    @property
    def text(self) -> str:
        """The function's line, and the words that tell apart the cases made by one line."""
        code = self.function.__code__
        line = linecache.getline(code.co_filename, code.co_firstlineno).split(":", 1)[-1].strip()
        values = (cell.cell_contents for cell in self.function.__closure__ or ())
        return "".join(f"{value}: " for value in values if isinstance(value, str)) + line

    def __str__(self) -> str:
        return f"{self.place} {self.text[:60]}"


def op(function: Callable[..., Any], *inputs: Input, strides: bool = True, order: int = 2) -> Case:
    """`order` is the highest derivative that PyTorch has; `strides=False` needs a stated reason."""
    return Case(function, inputs, strides=strides, order=order)


def error(function: Callable[..., Any], *inputs: Input) -> Case:
    """A call that PyTorch refuses, and Trivet must refuse with the same class."""
    return Case(function, inputs, raises=True)
