from collections.abc import Iterable


class DistError(RuntimeError):
    pass


class DistBackendError(DistError):
    """A call between ranks has failed."""


class DistNetworkError(DistError):
    """The ranks could not meet."""


def named(ranks: Iterable[int]) -> str:
    first, *others = map(str, sorted(set(ranks)))
    return f"ranks {', '.join([first, *others])}" if others else f"rank {first}"
