from contextlib import AbstractContextManager

from ._flags import overridden

enabled = True
deterministic = False


def is_available() -> bool:
    return False


def flags(enabled: bool = False, deterministic: bool = False) -> AbstractContextManager[None]:
    return overridden(globals(), **locals())
