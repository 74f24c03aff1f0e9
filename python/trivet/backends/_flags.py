from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def overridden(flags: dict[str, Any], **values: Any) -> Iterator[None]:
    before = {name: flags[name] for name in values}
    flags.update(values)
    try:
        yield
    finally:
        flags.update(before)
