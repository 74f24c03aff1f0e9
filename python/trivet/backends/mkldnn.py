from contextlib import AbstractContextManager
from types import SimpleNamespace

from ._flags import overridden

enabled = True
deterministic = False
fp32_precision = "none"
matmul, conv, rnn = (SimpleNamespace(fp32_precision="none") for _ in range(3))


def is_available() -> bool:
    return False


def flags(enabled: bool = False, deterministic: bool = False) -> AbstractContextManager[None]:
    return overridden(__name__, **locals())
