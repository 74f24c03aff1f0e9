"""The base of all optimizers: parameter groups, state, hooks and checkpoints."""

from __future__ import annotations

import copy
import functools
import warnings
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from trivet import _C, Tensor
from trivet.utils.hooks import RemovableHandle

ParamsT = Iterable[Tensor] | Iterable[dict[str, Any]] | Iterable[tuple[str, Tensor]]
StateDict = dict[str, Any]
Hook = Callable[..., Any]
Hooks = OrderedDict[int, Hook]


class _RequiredParameter:
    def __repr__(self) -> str:
        return "<required parameter>"


# As an option's default, it makes every parameter group state that option.
required = _RequiredParameter()

_global_step_pre_hooks: Hooks = OrderedDict()
_global_step_post_hooks: Hooks = OrderedDict()


def _register(hooks: Hooks, hook: Hook, prepend: bool = False) -> RemovableHandle:
    handle = RemovableHandle(hooks)
    hooks[handle.id] = hook
    hooks.move_to_end(handle.id, last=not prepend)
    return handle


def register_optimizer_step_pre_hook(hook: Hook) -> RemovableHandle:
    """Like `Optimizer.register_step_pre_hook`, for every optimizer."""
    return _register(_global_step_pre_hooks, hook)


def register_optimizer_step_post_hook(hook: Hook) -> RemovableHandle:
    """Like `Optimizer.register_step_post_hook`, for every optimizer."""
    return _register(_global_step_post_hooks, hook)


def _with_hooks(step: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(step)
    def hooked_step(*args: Any, **kwargs: Any) -> Any:
        self = args[0]
        self._opt_called = True
        if _global_step_pre_hooks or self._optimizer_step_pre_hooks:
            args, kwargs = _run_pre_hooks(self, args, kwargs)
        with _C.begin_range(f"Optimizer.step#{type(self).__name__}.step"):
            result = step(*args, **kwargs)
        if _global_step_post_hooks or self._optimizer_step_post_hooks:
            hooks = [*self._optimizer_step_post_hooks.values(), *_global_step_post_hooks.values()]
            for hook in hooks:
                hook(self, args, kwargs)
        return result

    hooked_step.hooked = True  # type: ignore[attr-defined]
    return hooked_step


def _run_pre_hooks(optimizer: Optimizer, args: tuple, kwargs: dict) -> tuple[tuple, dict]:
    for hook in [*_global_step_pre_hooks.values(), *optimizer._optimizer_step_pre_hooks.values()]:
        changed = hook(optimizer, args, kwargs)
        if changed is None:
            continue
        if not (isinstance(changed, tuple) and len(changed) == 2):
            raise RuntimeError(f"a step pre-hook must return None or (args, kwargs), got {changed}")
        args, kwargs = changed
    return args, kwargs


def _listed_parameters(params: Any) -> tuple[list[Any], list[str]]:
    """The tensors of a group, and their names if it has them."""
    if isinstance(params, set):
        raise TypeError(
            "optimizer parameters need an order that is the same in every run, got a set; use a "
            "list"
        )
    items = [params] if isinstance(params, Tensor) else list(params)
    names = [item[0] for item in items if isinstance(item, tuple)]
    if names and len(names) != len(items):
        raise ValueError("either all parameters of a group have names, or none")
    return [item[1] for item in items] if names else items, names


def _check_parameter(param: Any) -> None:
    if not isinstance(param, Tensor):
        raise TypeError(f"optimizer can only optimize Tensors, got {type(param).__name__}")
    if not (param.is_leaf or param.retains_grad):
        raise ValueError("can't optimize a non-leaf Tensor")


def _placed_like(param: Tensor, value: Any) -> Any:
    """Loaded state, with its tensors on the parameter's device and in its precision."""
    if isinstance(value, Tensor):
        dtype = param.dtype if param.is_floating_point() else value.dtype
        return value.to(device=param.device, dtype=dtype)
    if isinstance(value, dict):
        return {k: v if k == "step" else _placed_like(param, v) for k, v in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_placed_like(param, item) for item in value)
    return value


class Optimizer:
    """Holds groups of parameters with their options. A subclass defines `step`.

    `params` is an iterable of tensors, of (name, tensor) pairs, or of dictionaries that each hold
    `"params"` and the options in which that group differs from `defaults`.
    """

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError("params must be an iterable of Tensors or dicts, got a single Tensor")
        self.defaults = defaults
        self.state: defaultdict[Any, Any] = defaultdict(dict)
        self.param_groups: list[dict[str, Any]] = []
        self._opt_called = False
        self._set_up_hooks()

        items: list[Any] = list(params)
        if not items:
            raise ValueError("optimizer got an empty parameter list")
        for group in items if isinstance(items[0], dict) else [{"params": items}]:
            self.add_param_group(group)

    def _set_up_hooks(self) -> None:
        self._optimizer_step_pre_hooks: Hooks = OrderedDict()
        self._optimizer_step_post_hooks: Hooks = OrderedDict()
        self._optimizer_state_dict_pre_hooks: Hooks = OrderedDict()
        self._optimizer_state_dict_post_hooks: Hooks = OrderedDict()
        self._optimizer_load_state_dict_pre_hooks: Hooks = OrderedDict()
        self._optimizer_load_state_dict_post_hooks: Hooks = OrderedDict()
        # Not in __init_subclass__: `step` may come from a mixin, or be assigned later.
        cls: Any = type(self)
        if not getattr(cls.step, "hooked", False):
            cls.step = _with_hooks(cls.step)

    def __getstate__(self) -> dict[str, Any]:
        return {"defaults": self.defaults, "state": self.state, "param_groups": self.param_groups}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Runs after unpickling and in `load_state_dict`, so subclasses upgrade old state here."""
        self.__dict__.update(state)
        if "_optimizer_step_pre_hooks" not in self.__dict__:
            self._set_up_hooks()

    def __repr__(self) -> str:
        text = f"{type(self).__name__} ("
        for index, group in enumerate(self.param_groups):
            text += f"\nParameter Group {index}\n"
            text += "".join(
                f"    {key}: {group[key]}\n" for key in sorted(group) if key != "params"
            )
        return text + ")"

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Updates the parameters, and returns the loss that `closure` computes, if given."""
        raise NotImplementedError(f"{type(self).__name__} must define step")

    def zero_grad(self, set_to_none: bool = True) -> None:
        with _C.begin_range(f"Optimizer.zero_grad#{type(self).__name__}.zero_grad"):
            for group in self.param_groups:
                for param in group["params"]:
                    if set_to_none:
                        param.grad = None
                    elif (grad := param.grad) is not None:
                        (grad.requires_grad_(False) if grad.is_leaf else grad.detach_()).zero_()

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        if not isinstance(param_group, dict):
            raise TypeError(f"param_group must be a dict, got {type(param_group).__name__}")
        params, names = _listed_parameters(param_group["params"])
        for param in params:
            _check_parameter(param)
        param_group["params"] = params
        if names:
            param_group["param_names"] = names
        for name, default in self.defaults.items():
            if param_group.setdefault(name, default) is required:
                raise ValueError(f"the parameter group lacks the required option {name}")
        self._check_fits_in(param_group)
        self.param_groups.append(param_group)

    def _check_fits_in(self, new: dict[str, Any]) -> None:
        params = set(new["params"])
        if len(params) != len(new["params"]):
            warnings.warn(
                "optimizer contains a parameter group with duplicate parameters", stacklevel=3
            )
        for group in self.param_groups:
            if ("param_names" in group) != ("param_names" in new):
                raise ValueError("either all parameter groups have names, or none")
            if not params.isdisjoint(group["params"]):
                raise ValueError("some parameters appear in more than one parameter group")

    def state_dict(self) -> StateDict:
        """The state and the options, with each parameter replaced by its position."""
        for hook in self._optimizer_state_dict_pre_hooks.values():
            hook(self)
        positions: dict[int, int] = {}
        for position, param in enumerate(p for group in self.param_groups for p in group["params"]):
            positions.setdefault(id(param), position)
        groups = [
            {key: value for key, value in group.items() if key != "params"}
            | {"params": [positions[id(param)] for param in group["params"]]}
            for group in self.param_groups
        ]
        state = {
            positions[id(key)] if isinstance(key, Tensor) else key: value
            for key, value in self.state.items()
        }
        return self._filter(
            {"state": state, "param_groups": groups}, self._optimizer_state_dict_post_hooks
        )

    def load_state_dict(self, state_dict: StateDict) -> None:
        state_dict = self._filter(dict(state_dict), self._optimizer_load_state_dict_pre_hooks)
        groups = copy.deepcopy(state_dict["param_groups"])
        params = self._adopt_parameters(groups)
        state: defaultdict[Any, Any] = defaultdict(dict)
        for key, value in state_dict["state"].items():
            if key in params:
                state[params[key]] = _placed_like(params[key], value)
            else:
                state[key] = value
        self.__setstate__({"state": state, "param_groups": groups})
        for hook in self._optimizer_load_state_dict_post_hooks.values():
            hook(self)

    def _adopt_parameters(self, loaded_groups: list[dict[str, Any]]) -> dict[Any, Tensor]:
        """Puts this optimizer's parameters in the groups, and returns them by their saved keys."""
        sizes = [len(group["params"]) for group in self.param_groups]
        loaded_sizes = [len(group["params"]) for group in loaded_groups]
        if sizes != loaded_sizes:
            raise ValueError(
                f"the loaded parameter groups must have the optimizer's sizes {sizes}, got "
                f"{loaded_sizes}"
            )
        params: dict[Any, Tensor] = {}
        for own, loaded in zip(self.param_groups, loaded_groups, strict=True):
            params.update(zip(loaded["params"], own["params"], strict=True))
            loaded["params"] = own["params"]
            if "param_names" in own:
                loaded.setdefault("param_names", own["param_names"])
        return params

    def _filter(self, state_dict: StateDict, hooks: Hooks) -> StateDict:
        for hook in hooks.values():
            if (changed := hook(self, state_dict)) is not None:
                state_dict = changed
        return state_dict

    def register_step_pre_hook(self, hook: Hook) -> RemovableHandle:
        """`hook(optimizer, args, kwargs)` may return new `(args, kwargs)`."""
        return _register(self._optimizer_step_pre_hooks, hook)

    def register_step_post_hook(self, hook: Hook) -> RemovableHandle:
        """Calls `hook(optimizer, args, kwargs)`."""
        return _register(self._optimizer_step_post_hooks, hook)

    def register_state_dict_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Calls `hook(optimizer)`."""
        return _register(self._optimizer_state_dict_pre_hooks, hook, prepend)

    def register_state_dict_post_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """`hook(optimizer, state_dict)` may return a new dictionary."""
        return _register(self._optimizer_state_dict_post_hooks, hook, prepend)

    def register_load_state_dict_pre_hook(
        self, hook: Hook, prepend: bool = False
    ) -> RemovableHandle:
        """`hook(optimizer, state_dict)` may return a new dictionary."""
        return _register(self._optimizer_load_state_dict_pre_hooks, hook, prepend)

    def register_load_state_dict_post_hook(
        self, hook: Hook, prepend: bool = False
    ) -> RemovableHandle:
        """Calls `hook(optimizer)`."""
        return _register(self._optimizer_load_state_dict_post_hooks, hook, prepend)
