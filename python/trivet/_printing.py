"""A tensor's repr, which is PyTorch's to the character."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from . import _C

if TYPE_CHECKING:
    from ._tensor import Tensor

_PROFILES: dict[str, dict[str, Any]] = {
    "default": {"precision": 4, "threshold": 1000, "edgeitems": 3, "linewidth": 80},
    "short": {"precision": 2, "threshold": 1000, "edgeitems": 2, "linewidth": 80},
    "full": {"precision": 4, "threshold": math.inf, "edgeitems": 3, "linewidth": 80},
}
_options: dict[str, Any] = {**_PROFILES["default"], "sci_mode": None}


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    given = zip(_PROFILES["default"], (precision, threshold, edgeitems, linewidth), strict=True)
    _options.update(_PROFILES.get(profile or "", {}), sci_mode=sci_mode)
    _options.update({name: value for name, value in given if value is not None})


def _shown(tensor: Tensor, edge: int | None) -> Any:
    """Nested lists of numbers, with `...` for the middle of each long dim if there is an edge."""
    if edge is None or all(size <= 2 * edge for size in tensor.shape):
        return tensor.tolist()
    size = len(tensor)
    kept = range(size) if size <= 2 * edge else [*range(edge), None, *range(size - edge, size)]
    return [... if i is None else _shown(tensor.select(0, i), edge) for i in kept]


def _numbers(shown: Any) -> list[Any]:
    if not isinstance(shown, list):
        return [] if shown is ... else [shown]
    return [number for item in shown for number in _numbers(item)]


class _RealStyle:
    """The one notation and width in which all these numbers are written."""

    def __init__(self, numbers: list[Any]) -> None:
        self.spec = ""
        if numbers and isinstance(numbers[0], float):
            numbers = [number for number in numbers if number != 0 and math.isfinite(number)]
            self.spec = self._notation([abs(number) for number in numbers])
        self.width = max((len(format(number, self.spec)) for number in numbers), default=1)

    @staticmethod
    def _notation(magnitudes: list[float]) -> str:
        if not magnitudes:
            return "#.0f"
        low, high = min(magnitudes), max(magnitudes)
        scientific = _options["sci_mode"]
        if scientific is None:
            scientific = high / low > 1000 or high > 1e8 or low < 1e-4
        if not scientific and all(magnitude.is_integer() for magnitude in magnitudes):
            return "#.0f"
        return f".{_options['precision']}{'e' if scientific else 'f'}"

    def write(self, number: Any) -> str:
        return format(number, self.spec).rjust(self.width)


class _ComplexStyle:
    def __init__(self, numbers: list[complex]) -> None:
        self.real = _RealStyle([number.real for number in numbers])
        self.imag = _RealStyle([number.imag for number in numbers])
        self.width = self.real.width + self.imag.width + 1

    def write(self, number: complex) -> str:
        imag = format(number.imag, "+" + self.imag.spec)
        return f"{self.real.write(number.real)}{imag}j"


def _lay_out(shown: Any, rank: int, style: _RealStyle | _ComplexStyle, indent: int) -> str:
    if rank == 0:
        return style.write(shown)
    if rank == 1:
        words = [" ..." if item is ... else style.write(item) for item in shown]
        count = max(1, (_options["linewidth"] - indent) // (style.width + 2))
        parts = [", ".join(words[start : start + count]) for start in range(0, len(words), count)]
    else:
        parts = [
            "..." if item is ... else _lay_out(item, rank - 1, style, indent + 1) for item in shown
        ]
    separator = "," + "\n" * max(1, rank - 1) + " " * (indent + 1)
    return f"[{separator.join(parts)}]"


def _contents(tensor: Tensor, indent: int) -> str:
    if tensor.is_meta:
        return "..."
    if tensor.numel() == 0:
        return "[]"
    edge = _options["edgeitems"] if tensor.numel() > _options["threshold"] else None
    shown = _shown(tensor.detach(), edge)
    style = (_ComplexStyle if tensor.is_complex() else _RealStyle)(_numbers(shown))
    return _lay_out(shown, tensor.ndim, style, indent)


def _notes(tensor: Tensor) -> list[str]:
    """What the contents do not tell."""
    notes = []
    if tensor.device.type != _C.get_default_device().type:
        notes.append(f"device='{tensor.device}'")
    is_empty = tensor.numel() == 0
    if tensor.is_meta or (is_empty and tensor.ndim != 1):
        notes.append(f"size={tuple(tensor.shape)}")
    evident = [_C.get_default_dtype()]
    if not (tensor.is_meta or is_empty):
        evident += [evident[0].to_complex(), _C.int64, _C.bool]
    if tensor.dtype not in evident:
        notes.append(f"dtype={tensor.dtype}")
    if tensor.grad_fn is not None:
        notes.append(f"grad_fn=<{tensor.grad_fn.name()}>")
    elif tensor.requires_grad:
        notes.append("requires_grad=True")
    return notes


def represent(tensor: Tensor, class_name: str, contents: str | None) -> str:
    indent = len(class_name) + 1
    with _C.DisableTorchFunctionSubclass():
        text = f"{class_name}({_contents(tensor, indent) if contents is None else contents}"
        notes = _notes(tensor)
    used = len(text.rsplit("\n", 1)[-1]) + 2
    for note in notes:
        fits = used + len(note) + 2 <= _options["linewidth"]
        text += f", {note}" if fits else f",\n{' ' * indent}{note}"
        used = used + len(note) + 2 if fits else indent + len(note)
    return text + ")"
