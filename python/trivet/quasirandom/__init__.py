"""Sobol's sequence, whose points fill the unit cube more evenly than random ones do."""

from __future__ import annotations

import operator
from pathlib import Path

import trivet
from trivet import Tensor

__all__ = ["SobolEngine"]

_BITS = 30
_TABLE = Path(__file__).with_name("direction_numbers.txt")


def _continued(polynomial: int, *first: int) -> list[int]:
    """A dimension's direction numbers: the table's, and then those of its recurrence."""
    degree, numbers = len(first), list(first)
    while len(numbers) < _BITS:
        number = numbers[-degree]
        for back in range(1, degree + 1):
            if polynomial >> (degree - back) & 1:
                number ^= numbers[-back] << back
        numbers.append(number)
    return numbers


def _direction_bits(dimension: int) -> Tensor:
    """[dimension, bit of the index, bit of the coordinate], the latter from the highest."""
    lines = [line for line in _TABLE.read_text().splitlines() if not line.startswith("#")]
    rows = [[1] * _BITS, *(_continued(*map(int, line.split())) for line in lines[: dimension - 1])]
    places = trivet.arange(_BITS - 1, -1, -1, device="cpu")
    return (trivet.tensor(rows, device="cpu") << places).unsqueeze(-1) >> places & 1


class SobolEngine:
    """Draws PyTorch's points, also when scrambled with the same seed."""

    MAXBIT = _BITS
    MAXDIM = 1111

    def __init__(self, dimension: int, scramble: bool = False, seed: int | None = None) -> None:
        if not 1 <= dimension <= self.MAXDIM:
            raise ValueError(
                f"SobolEngine: dimension must be from 1 to {self.MAXDIM}, got {dimension}"
            )
        self.dimension, self.scramble, self.seed = dimension, scramble, seed
        self.num_generated = 0
        bits = _direction_bits(dimension)
        powers = 1 << trivet.arange(_BITS, device="cpu")
        self.shift = bits.new_zeros(dimension)
        if scramble:
            source = None if seed is None else trivet.Generator().manual_seed(seed)
            shift = trivet.randint(2, (dimension, _BITS), generator=source, device="cpu")
            mixing = trivet.randint(2, bits.shape, generator=source, device="cpu").tril(-1)
            self.shift = (shift * powers).sum(-1)
            bits = (bits + bits @ mixing.mT) % 2
        self.sobolstate = (bits * powers.flip(0)).sum(-1)

    def _advance(self, n: int) -> range:
        start, stop = self.num_generated, self.num_generated + operator.index(n)
        if not start <= stop <= 2**_BITS:
            raise ValueError(f"SobolEngine: n must be from 0 to {2**_BITS - start}, got {n}")
        self.num_generated = stop
        return range(start, stop)

    def draw(
        self, n: int = 1, out: Tensor | None = None, dtype: trivet.dtype | None = None
    ) -> Tensor:
        """The next `n` points, as rows."""
        wanted = self._advance(n)
        index = trivet.arange(wanted.start, wanted.stop, device="cpu").unsqueeze(1)
        gray_code = index ^ index >> 1
        points = self.shift.repeat(n, 1)
        for bit in range((wanted.stop - 1).bit_length()):
            points ^= (gray_code >> bit & 1) * self.sobolstate[:, bit]
        result = (points.double() / 2**_BITS).to(dtype or trivet.get_default_dtype())
        return result if out is None else out.resize_as_(result).copy_(result)

    def draw_base2(
        self, m: int, out: Tensor | None = None, dtype: trivet.dtype | None = None
    ) -> Tensor:
        """The next 2**m points. The sequence is balanced only where its length is a power of 2."""
        total = self.num_generated + 2**m
        if total & (total - 1):
            raise ValueError(
                f"SobolEngine: draw_base2 must end at a power of 2, got {self.num_generated} + "
                f"2**{m} points; draw() takes any number"
            )
        return self.draw(2**m, out, dtype)

    def fast_forward(self, n: int) -> SobolEngine:
        self._advance(n)
        return self

    def reset(self) -> SobolEngine:
        self.num_generated = 0
        return self

    def __repr__(self) -> str:
        scramble = ", scramble=True" if self.scramble else ""
        seed = "" if self.seed is None else f", seed={self.seed}"
        return f"{type(self).__name__}(dimension={self.dimension}{scramble}{seed})"
