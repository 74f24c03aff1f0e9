"""`trivet.amp`'s loss scaler, for CUDA."""

from typing import Any

from ... import amp


class GradScaler(amp.GradScaler):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("cuda", *args, **kwargs)
