"""Trades time for memory: a part of the model runs again in the backward pass."""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

from .. import _C, autograd, random
from .._autocast import Resumed
from .._tensor import Tensor
from ..autograd.graph import saved_tensors_hooks

_Context = AbstractContextManager[Any]
_early_stop: ContextVar[bool] = ContextVar("early_stop")


class CheckpointError(RuntimeError):
    """The function did not do the same thing when it ran again."""


def get_device_states(*args: Any) -> tuple[list[int], list[Tensor]]:
    """There are none: every device draws from the generator that `get_rng_state` covers."""
    return [], []


def set_device_states(devices: Any, states: Any, *, device_type: str | None = None) -> None:
    """Takes what `get_device_states` gave."""


def detach_variable(inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """Makes each tensor a new leaf, which needs a gradient if that did."""
    return tuple(
        x.detach().requires_grad_(x.requires_grad) if isinstance(x, Tensor) else x for x in inputs
    )


def check_backward_validity(inputs: Iterable[Any]) -> None:
    if not any(isinstance(x, Tensor) and x.requires_grad for x in inputs):
        warnings.warn("no input requires a gradient, so the gradients will be None", stacklevel=2)


def noop_context_fn() -> tuple[_Context, _Context]:
    return nullcontext(), nullcontext()


@contextmanager
def set_checkpoint_early_stop(enable: bool) -> Iterator[None]:
    """Overrides `early_stop`: whether a function that runs again ends at its last saved tensor."""
    token = _early_stop.set(enable)
    try:
        yield
    finally:
        _early_stop.reset(token)


class _Conditions:
    """What the function met the first time: the precision, and the random numbers if wanted."""

    def __init__(self, preserve_rng_state: bool) -> None:
        self.rng_state = random.get_rng_state() if preserve_rng_state else None
        self.autocast = _C.autocast_state()

    @contextmanager
    def replay(self) -> Iterator[None]:
        with random.fork_rng(enabled=self.rng_state is not None):
            if self.rng_state is not None:
                random.set_rng_state(self.rng_state)
            with autograd.enable_grad(), Resumed(self.autocast):
                yield


class CheckpointFunction(autograd.Function):
    """The re-entrant form: no tape at first, and a nested backward pass later."""

    @staticmethod
    def forward(ctx: Any, function: Any, preserve_rng_state: bool, *args: Any) -> Any:
        ctx.function = function
        ctx.conditions = _Conditions(preserve_rng_state)
        ctx.others = [None if isinstance(x, Tensor) else x for x in args]
        ctx.save_for_backward(*(x if isinstance(x, Tensor) else None for x in args))
        return function(*args)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        pairs = zip(detach_variable(ctx.saved_tensors), ctx.others, strict=True)
        args = [other if saved is None else saved for saved, other in pairs]
        with ctx.conditions.replay():
            results = ctx.function(*args)
        results = results if isinstance(results, tuple) else (results,)
        taped = [i for i, x in enumerate(results) if isinstance(x, Tensor) and x.requires_grad]
        if not taped:
            raise RuntimeError("checkpoint: none of the function's results requires a gradient")
        autograd.backward([results[i] for i in taped], [gradients[i] for i in taped])
        return None, None, *(x.grad if isinstance(x, Tensor) else None for x in args)


class _Placeholder:
    """What the tape keeps instead of a tensor. The recomputed one is freed along with it."""

    def __init__(self, tensor: Tensor) -> None:
        self.expected = tensor.shape, tensor.dtype
        self.tensor: Tensor | None = None


class _AllRecomputed(Exception):
    pass


class _Recomputation:
    """The other form: a full tape, whose saved tensors are all recomputed when one is needed."""

    def __init__(
        self, run: partial[Any], conditions: _Conditions, context: _Context, stops_early: bool
    ) -> None:
        self.run, self.conditions, self.context = run, conditions, context
        self.stops_early = stops_early
        self.versions = self._versions()
        self.placeholders: list[weakref.ref[_Placeholder]] = []

    def _versions(self) -> list[int]:
        return [x._version for x in self.run.args if isinstance(x, Tensor)]

    def pack(self, tensor: Tensor) -> _Placeholder:
        placeholder = _Placeholder(tensor)
        self.placeholders.append(weakref.ref(placeholder))
        return placeholder

    def unpack(self, placeholder: _Placeholder) -> Tensor:
        if placeholder.tensor is None:
            self._recompute()
        if placeholder.tensor is None:
            raise CheckpointError("checkpoint: the function saved fewer tensors when it ran again")
        return placeholder.tensor

    def _recompute(self) -> None:
        if self._versions() != self.versions:
            raise RuntimeError("checkpoint: an argument has been modified by an inplace operation")
        waiting = self.placeholders[::-1]

        def fill(tensor: Tensor) -> Tensor:
            tensor = tensor.detach()
            if waiting and (placeholder := waiting.pop()()):
                if (tensor.shape, tensor.dtype) != placeholder.expected:
                    raise CheckpointError(
                        f"checkpoint: the function saved {placeholder.expected} at first, "
                        f"and {tensor.shape, tensor.dtype} when it ran again"
                    )
                placeholder.tensor = tensor
            if not waiting and self.stops_early:
                raise _AllRecomputed
            return tensor

        hooks = saved_tensors_hooks(fill, lambda tensor: tensor)
        with self.conditions.replay(), self.context, hooks, suppress(_AllRecomputed):
            self.run()


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    context_fn: Callable[[], tuple[_Context, _Context]] | None = noop_context_fn,
    determinism_check: str = "default",
    debug: bool = False,
    early_stop: bool = True,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Any:
    """Returns `function(*args, **kwargs)`, and keeps none of its intermediate results."""
    if use_reentrant is None or use_reentrant:
        if kwargs or context_fn not in (None, noop_context_fn):
            raise ValueError("checkpoint: keywords and context_fn need use_reentrant=False")
        return CheckpointFunction.apply(function, preserve_rng_state, *args)
    first, again = (context_fn or noop_context_fn)()
    conditions = _Conditions(preserve_rng_state)
    run = partial(function, *args, **kwargs)
    recomputation = _Recomputation(run, conditions, again, _early_stop.get(early_stop))
    with first, saved_tensors_hooks(recomputation.pack, recomputation.unpack):
        return function(*args, **kwargs)


def _run_in_turn(functions: list[Callable[[Any], Any]], value: Any) -> Any:
    for function in functions:
        value = function(value)
    return value


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    **kwargs: Any,
) -> Any:
    """Checkpoints each segment but the last, whose backward pass comes at once."""
    steps = list(functions)
    size = len(steps) // segments
    last = size * (segments - 1)
    for start in range(0, last, size):
        segment = partial(_run_in_turn, steps[start : start + size])
        input = checkpoint(segment, input, use_reentrant=use_reentrant, **kwargs)
    return _run_in_turn(steps[last:], input)
