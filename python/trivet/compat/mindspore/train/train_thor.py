"""MindSpore's ResNet scripts import this whichever optimizer they use."""

from __future__ import annotations

from typing import Any, NoReturn


class ConvertModelUtils:
    @staticmethod
    def convert_to_thor_model(*args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError("Trivet lacks the second-order optimizer THOR")
