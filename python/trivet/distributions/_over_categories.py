from __future__ import annotations

from typing import Any

from trivet import Size

from ._families import forwarded
from .categorical import Categorical
from .distribution import Distribution


class OverCategories(Distribution):
    """A vector with one number for each category of a Categorical."""

    arg_constraints = Categorical.arg_constraints
    probs = forwarded("_categorical", "probs")
    logits = forwarded("_categorical", "logits")
    param_shape = forwarded("_categorical", "param_shape")

    def __init__(
        self, probs: Any = None, logits: Any = None, validate_args: bool | None = None
    ) -> None:
        self._categorical = Categorical(probs, logits, validate_args)
        super().__init__(self.param_shape[:-1], self.param_shape[-1:], validate_args)

    def _validate_parameters(self) -> None:
        """The Categorical has done it."""

    def _expanded(self, batch_shape: Size) -> dict[str, Any]:
        return {"_categorical": self._categorical.expand(batch_shape)}
