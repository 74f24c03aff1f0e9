"""Context managers and decorators that say whether this thread's ops go on the tape."""

from __future__ import annotations

import functools
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast

from .. import _C

_Function = TypeVar("_Function", bound=Callable[..., Any])

_GENERATOR_FLAG = 0x20  # inspect.CO_GENERATOR, without the cost of importing inspect


def _drive(generator: Generator[Any, Any, Any], mode: _Mode) -> Generator[Any, Any, Any]:
    """Runs a generator in the mode, and its consumer outside it."""
    resume: Callable[[Any], Any] = generator.send
    message: Any = None
    while True:
        try:
            with mode.clone():
                item = resume(message)
        except StopIteration as end:
            return end.value
        try:
            resume, message = generator.send, (yield item)
        except BaseException as error:  # GeneratorExit too, which closes the inner one
            resume, message = generator.throw, error


class _Mode:
    mode: bool

    def __new__(cls, function: Any = None, /, **options: Any) -> Any:
        """Lets a decorator be written without parentheses."""
        return cls()(function) if callable(function) else super().__new__(cls)

    def __enter__(self) -> None:
        self.prev = _C.exchange_grad_mode(self.mode)

    def __exit__(self, *exception: object) -> None:
        _C.exchange_grad_mode(self.prev)

    def clone(self) -> _Mode:
        """Each call of a decorated function has its own, for recursion and threads."""
        return type(self)()

    def __call__(self, function: _Function) -> _Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            with self.clone():
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Any:
            return (yield from _drive(function(*args, **kwargs), self))

        flags = getattr(getattr(function, "__code__", None), "co_flags", 0)
        wrapper = generate if flags & _GENERATOR_FLAG else call
        return cast(_Function, functools.wraps(function)(wrapper))


class no_grad(_Mode):
    mode = False


class enable_grad(_Mode):
    mode = True


class set_grad_enabled(_Mode):
    """Takes effect at once, so that it also works as a plain call."""

    def __init__(self, mode: bool) -> None:
        self.mode = bool(mode)
        super().__enter__()

    def __enter__(self) -> None:
        _C.exchange_grad_mode(self.mode)

    def clone(self) -> _Mode:
        return type(self)(self.mode)

    def __call__(self, function: _Function) -> _Function:
        self.__exit__()
        return super().__call__(function)


class inference_mode(_Mode):
    """Like `no_grad`, and the tensors made inside can never be saved for a backward pass."""

    def __init__(self, mode: bool = True) -> None:
        self.mode = bool(mode)

    def __enter__(self) -> None:
        self._before = _C.exchange_inference_mode(self.mode), _C.exchange_grad_mode(not self.mode)

    def __exit__(self, *exception: object) -> None:
        _C.exchange_inference_mode(self._before[0])
        _C.exchange_grad_mode(self._before[1])

    def clone(self) -> _Mode:
        return type(self)(self.mode)


class set_multithreading_enabled:
    """A backward pass always runs on the thread that asks for it, so this changes nothing."""

    def __init__(self, mode: bool) -> None:
        self.mode = mode

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        pass
