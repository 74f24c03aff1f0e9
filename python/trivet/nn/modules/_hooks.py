"""The part of Module that calls `forward`, with the hooks around it."""

from __future__ import annotations

import warnings
from collections import OrderedDict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import trivet
from trivet import Tensor
from trivet.utils.hooks import RemovableHandle

from ._backward_hooks import BackwardHooks
from ._members import Members

Hook = Callable[..., Any]
Hooks = OrderedDict[int, Any]

# Hooks for every module, which run before a module's own.
global_forward_pre_hooks: Hooks = OrderedDict()
global_forward_hooks: Hooks = OrderedDict()
global_forward_hooks_with_kwargs: Hooks = OrderedDict()
global_forward_hooks_always_called: Hooks = OrderedDict()
global_backward_pre_hooks: Hooks = OrderedDict()
global_full_backward_hooks: Hooks = OrderedDict()
global_last_op_hooks: Hooks = OrderedDict()
# The ids of all those, so that a call without hooks tests one table.
_global_hook_ids: Hooks = OrderedDict()


def add_hook(
    hooks: Hooks, hook: Hook, prepend: bool = False, *options: tuple[Hooks, bool]
) -> RemovableHandle:
    """Each option is a table of hook ids, and whether this hook belongs in it."""
    handle = RemovableHandle(hooks, extra_dict=[table for table, _ in options])
    hooks[handle.id] = hook
    if prepend:
        hooks.move_to_end(handle.id, last=False)
    for table, chosen in options:
        if chosen:
            table[handle.id] = True
    return handle


def _add_global_hook(hooks: Hooks, hook: Hook, *options: tuple[Hooks, bool]) -> RemovableHandle:
    return add_hook(hooks, hook, False, (_global_hook_ids, True), *options)


def register_module_full_backward_pre_hook(hook: Hook) -> RemovableHandle:
    return _add_global_hook(global_backward_pre_hooks, hook)


def register_module_full_backward_hook(hook: Hook) -> RemovableHandle:
    return _add_global_hook(global_full_backward_hooks, hook)


def register_module_backward_hook(hook: Hook) -> RemovableHandle:
    return _add_global_hook(global_last_op_hooks, hook)


def register_module_forward_pre_hook(hook: Hook) -> RemovableHandle:
    return _add_global_hook(global_forward_pre_hooks, hook)


def register_module_forward_hook(
    hook: Hook, *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    return _add_global_hook(
        global_forward_hooks,
        hook,
        (global_forward_hooks_with_kwargs, with_kwargs),
        (global_forward_hooks_always_called, always_call),
    )


class Calling(Members):
    forward: Callable[..., Any]
    _forward_pre_hooks: Hooks
    _forward_pre_hooks_with_kwargs: Hooks
    _forward_hooks: Hooks
    _forward_hooks_with_kwargs: Hooks
    _forward_hooks_always_called: Hooks
    _backward_pre_hooks: Hooks
    _backward_hooks: Hooks
    _is_full_backward_hook: bool | None

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        state = self.__dict__
        try:
            hooked = (
                state["_forward_hooks"]
                or state["_forward_pre_hooks"]
                or state["_backward_hooks"]
                or state["_backward_pre_hooks"]
            )
        except KeyError:
            raise AttributeError(f"{type(self).__name__} did not call Module.__init__()") from None
        if hooked or _global_hook_ids:
            call = HookedCall(self, args, kwargs)
            return state["_compiled_call"](call.run) if "_compiled_call" in state else call.run()
        if "_compiled_call" in state:
            return state["_compiled_call"](self.forward, *args, **kwargs)
        return self.forward(*args, **kwargs)

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """`hook(module, args[, kwargs])` may return what to call `forward` with instead."""
        option = (self._forward_pre_hooks_with_kwargs, with_kwargs)
        return add_hook(self._forward_pre_hooks, hook, prepend, option)

    def register_forward_hook(
        self,
        hook: Hook,
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """`hook(module, args[, kwargs], output)` may return another output."""
        return add_hook(
            self._forward_hooks,
            hook,
            prepend,
            (self._forward_hooks_with_kwargs, with_kwargs),
            (self._forward_hooks_always_called, always_call),
        )

    def register_full_backward_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """`hook(module, grad_output)` may return other gradients of the outputs."""
        return add_hook(self._backward_pre_hooks, hook, prepend)

    def register_full_backward_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """`hook(module, grad_input, grad_output)` may return other gradients of the inputs."""
        self.__choose_backward_hooks(full=True)
        return add_hook(self._backward_hooks, hook, prepend)

    def register_backward_hook(self, hook: Hook) -> RemovableHandle:
        """Like the full hook, but it sees the gradients of the module's last op only."""
        self.__choose_backward_hooks(full=False)
        return add_hook(self._backward_hooks, hook)

    def __choose_backward_hooks(self, full: bool) -> None:
        if self._is_full_backward_hook is (not full):
            raise RuntimeError("a module takes either full or plain backward hooks, not both")
        self._is_full_backward_hook = full


class HookedCall:
    """One call of a module that has hooks. A hook may add or remove hooks as it runs."""

    def __init__(self, module: Calling, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.module, self.args, self.kwargs = module, args, kwargs
        self.output: Any = None
        self.started: set[int] = set()

    def run(self) -> Any:
        try:
            self._run_pre_hooks()
            backward = self._full_backward_hooks()
            if backward:
                self.args = backward.watch_inputs(self.args)
            self.output = self.module.forward(*self.args, **self.kwargs)
            for key, hook in self._forward_hooks():
                self._run_forward_hook(key, hook)
        except Exception:
            self._run_hooks_always_called()
            raise
        if backward:
            self.output = backward.watch_outputs(self.output)
        self._hook_last_op()
        return self.output

    def _run_pre_hooks(self) -> None:
        module = self.module
        for key, hook in [*global_forward_pre_hooks.items(), *module._forward_pre_hooks.items()]:
            if key not in module._forward_pre_hooks_with_kwargs:
                if (args := hook(module, self.args)) is not None:
                    self.args = args if isinstance(args, tuple) else (args,)
            elif (both := hook(module, self.args, self.kwargs)) is not None:
                if not isinstance(both, tuple) or len(both) != 2:
                    raise RuntimeError(f"a pre-hook must return None or (args, kwargs), got {both}")
                self.args, self.kwargs = both

    def _forward_hooks(self) -> list[tuple[int, Hook]]:
        return [*global_forward_hooks.items(), *self.module._forward_hooks.items()]

    def _run_forward_hook(self, key: int, hook: Hook) -> None:
        self.started.add(key)
        if key in self.module._forward_hooks_with_kwargs or key in global_forward_hooks_with_kwargs:
            output = hook(self.module, self.args, self.kwargs, self.output)
        else:
            output = hook(self.module, self.args, self.output)
        if output is not None:
            self.output = output

    def _run_hooks_always_called(self) -> None:
        always = {*self.module._forward_hooks_always_called, *global_forward_hooks_always_called}
        for key, hook in self._forward_hooks():
            if key in always and key not in self.started:
                try:
                    self._run_forward_hook(key, hook)
                except Exception as error:
                    warnings.warn(f"a forward hook failed after an error: {error}", stacklevel=4)

    def _full_backward_hooks(self) -> BackwardHooks | None:
        module = self.module
        before = [*global_backward_pre_hooks.values(), *module._backward_pre_hooks.values()]
        after = [*global_full_backward_hooks.values(), *self._own_backward_hooks(full=True)]
        if (before or after) and trivet.is_grad_enabled():
            return BackwardHooks(module, before, after)
        return None

    def _own_backward_hooks(self, full: bool) -> list[Hook]:
        module = self.module
        return [*module._backward_hooks.values()] if module._is_full_backward_hook is full else []

    def _hook_last_op(self) -> None:
        for hook in [*global_last_op_hooks.values(), *self._own_backward_hooks(full=False)]:
            tensor = _first_tensor(self.output)
            if tensor is not None and tensor.grad_fn is not None:
                tensor.grad_fn.register_hook(partial(hook, self.module))


def _first_tensor(output: Any) -> Tensor | None:
    if isinstance(output, Mapping):
        output = list(output.values())
    if isinstance(output, (tuple, list)):
        return next((found for found in map(_first_tensor, output) if found is not None), None)
    return output if isinstance(output, Tensor) else None
