"""A model that has been traced for ONNX."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from .. import _C
from .._model import Program
from .._nesting import nesting_of
from .._tensor import Tensor
from ..autograd.grad_mode import no_grad


class ONNXProgram:
    """It shares its weights with the module that was traced."""

    def __init__(self, model: _C.Model, options: _C.OnnxOptions) -> None:
        self._model = model
        self._options = options

    def __call__(self, /, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        """Runs the model, and gives its outputs in the file's order."""
        outputs: list[Tensor] = []
        with no_grad():
            nesting_of(Program(self._model)(*args, **kwargs), outputs)
        return tuple(outputs)

    def __str__(self) -> str:
        return str(self._model)

    @property
    def model_proto(self) -> Any:
        """The file as an `onnx.ModelProto`, which needs the package onnx."""
        return import_module("onnx").load_from_string(_C.encode_onnx(self._model, self._options))

    def optimize(self) -> None:
        """Does nothing more: every file has its constants folded and its unused nodes dropped."""

    def save(self, destination: Any, *, external_data: bool | None = None) -> None:
        """Writes to a path, atomically, or to a binary file.

        The weights go in a second file, DESTINATION.data, with `external_data` or beyond 2 GiB.
        """
        if hasattr(destination, "write"):
            destination.write(_C.encode_onnx(self._model, self._options))
        else:
            _C.save_onnx(self._model, destination, self._options, bool(external_data))
