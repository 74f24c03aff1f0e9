from ._flags import switch

_set_fastpath, get_fastpath_enabled = switch()


def set_fastpath_enabled(value: bool) -> None:
    _set_fastpath(value)
