"""The named tuples that ops such as `max` and `sort` return, each under its op's name."""

from typing import Any

from . import _C


def _represent(self: Any) -> str:
    fields = zip(self.__match_args__, self, strict=True)
    lines = ",\n".join(f"{name}={value!r}" for name, value in fields)
    return f"torch.return_types.{type(self).__name__}(\n{lines})"


for _class in _C.return_types.values():
    _class.__repr__ = _represent
globals().update(_C.return_types)
