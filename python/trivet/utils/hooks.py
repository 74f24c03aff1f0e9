"""The handle that registering a hook returns."""

from __future__ import annotations

import weakref
from collections import OrderedDict
from typing import Any


class RemovableHandle:
    """Removes the entry under its `id` from dicts of hooks, which it does not keep alive."""

    next_id = 0

    def __init__(self, hooks_dict: Any, *, extra_dict: Any = None) -> None:
        if not isinstance(extra_dict, list):
            extra_dict = [] if extra_dict is None else [extra_dict]
        self.__setstate__((hooks_dict, RemovableHandle.next_id, extra_dict))

    def remove(self) -> None:
        for reference in (self.hooks_dict_ref, *self.extra_dict_ref):
            if (hooks := reference()) is not None:
                hooks.pop(self.id, None)

    def __getstate__(self) -> tuple[Any, ...]:
        return self.hooks_dict_ref(), self.id, tuple(ref() for ref in self.extra_dict_ref)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        hooks, self.id = state[:2]
        dicts = [hooks, *(state[2] if len(state) > 2 else ())]
        references: list[Any] = [
            weakref.ref(OrderedDict() if one is None else one) for one in dicts
        ]
        self.hooks_dict_ref, self.extra_dict_ref = references[0], tuple(references[1:])
        RemovableHandle.next_id = max(RemovableHandle.next_id, self.id + 1)

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def add_hook(hooks: Any, hook: Any) -> RemovableHandle:
    handle = RemovableHandle(hooks)
    hooks[handle.id] = hook
    return handle
