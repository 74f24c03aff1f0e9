"""The part of Module that saves and loads its state."""

from __future__ import annotations

import warnings
import weakref
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, NamedTuple

import trivet
from trivet import Tensor
from trivet.utils.hooks import RemovableHandle

from ..parameter import Parameter, is_lazy
from ._hooks import Hook, Hooks, add_hook
from ._members import Members

EXTRA_STATE_KEY = "_extra_state"


class _IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        missing, unexpected = self
        if missing or unexpected:
            return f"_IncompatibleKeys(missing_keys={missing}, unexpected_keys={unexpected})"
        return "<All keys matched successfully>"


_IncompatibleKeys.__module__ = "trivet.nn.modules.module"  # which pickles name


class _WrappedHook:
    """A hook of `load_state_dict` that may be told its module, in the form that pickles have."""

    __module__ = "trivet.nn.modules.module"

    def __init__(self, hook: Hook, module: Any = None) -> None:
        self.hook = hook
        # The module holds this object, and should not need the cycle collector.
        self._owner = None if module is None else weakref.ref(module)

    def __call__(self, *arguments: Any) -> None:
        self.hook(*([self._owner()] if self._owner else []), *arguments)

    def __getstate__(self) -> dict[str, Any]:
        module = self._owner() if self._owner else None
        return {"hook": self.hook, "with_module": module is not None, "module": module}

    def __setstate__(self, state: dict[str, Any]) -> None:
        _WrappedHook.__init__(self, state["hook"], state.get("module"))


class Stateful(Members):
    # Saved in a state dict's metadata, so that a layer can read what its older forms wrote.
    _version = 1
    _state_dict_pre_hooks: Hooks
    _state_dict_hooks: Hooks
    _load_state_dict_pre_hooks: Hooks
    _load_state_dict_post_hooks: Hooks

    def register_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Runs `hook(module, prefix, keep_vars)` before the module's state is collected."""
        return add_hook(self._state_dict_pre_hooks, hook)

    def register_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """`hook(module, state_dict, prefix, local_metadata)` may edit the collected state."""
        return add_hook(self._state_dict_hooks, hook)

    def register_load_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """`hook` takes the module and then the arguments of `_load_from_state_dict`."""
        return self._register_load_state_dict_pre_hook(hook, with_module=True)

    def register_load_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """`hook(module, incompatible_keys)` may edit the missing and the unexpected keys."""
        return add_hook(self._load_state_dict_post_hooks, hook)

    _register_state_dict_hook = register_state_dict_post_hook

    def _register_load_state_dict_pre_hook(
        self, hook: Hook, with_module: bool = False
    ) -> RemovableHandle:
        stored = _WrappedHook(hook, self) if with_module else hook
        return add_hook(self._load_state_dict_pre_hooks, stored)

    def get_extra_state(self) -> Any:
        """Override this and `set_extra_state` to keep any picklable value in the state dict."""
        raise RuntimeError(f"{type(self).__name__} does not define get_extra_state")

    def set_extra_state(self, state: Any) -> None:
        raise RuntimeError(f"{type(self).__name__} does not define set_extra_state")

    def __persistent_tensors(self) -> dict[str, Tensor]:
        return {
            name: tensor
            for name, tensor in (*self._parameters.items(), *self._buffers.items())
            if tensor is not None and name not in self._non_persistent_buffers_set
        }

    def state_dict(self, destination: Any = None, prefix: str = "", keep_vars: bool = False) -> Any:
        """Parameters and persistent buffers by dotted name. They share the module's memory."""
        if destination is None:
            destination = OrderedDict()
            destination._metadata = OrderedDict()
        metadata = {"version": self._version}
        if hasattr(destination, "_metadata"):
            destination._metadata[prefix[:-1]] = metadata
        for hook in self._state_dict_pre_hooks.values():
            hook(self, prefix, keep_vars)
        self._save_to_state_dict(destination, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                below = f"{prefix}{name}."
                child.state_dict(destination=destination, prefix=below, keep_vars=keep_vars)
        for hook in self._state_dict_hooks.values():
            if (replaced := hook(self, destination, prefix, metadata)) is not None:
                destination = replaced
        return destination

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        for name, tensor in self.__persistent_tensors().items():
            destination[prefix + name] = tensor if keep_vars or is_lazy(tensor) else tensor.detach()
        if type(self).get_extra_state is not Stateful.get_extra_state:
            destination[prefix + EXTRA_STATE_KEY] = self.get_extra_state()

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> _IncompatibleKeys:
        """Copies the values into the module's tensors or, with `assign`, takes their place."""
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"a state dict must be a mapping, got {type(state_dict).__name__}")
        loading = Loading(getattr(state_dict, "_metadata", None) or {}, assign)
        loading.visit(self, OrderedDict(state_dict), "")
        errors = loading.key_errors() + loading.errors if strict else loading.errors
        if errors:
            heading = f"Error(s) in loading state_dict for {type(self).__name__}:"
            raise RuntimeError("\n\t".join([heading, *errors]))
        return loading.keys

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Loads this module's own entries. Override it to accept another layout of them."""
        arguments = (state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys)
        for hook in self._load_state_dict_pre_hooks.values():
            hook(*arguments, error_msgs)

        names = list(self.__persistent_tensors())
        if type(self).set_extra_state is not Stateful.set_extra_state:
            names.append(EXTRA_STATE_KEY)
        assign = local_metadata.get("assign_to_params_buffers", False)
        for name in names:
            key = prefix + name
            if key not in state_dict:
                missing_keys.extend([key] if strict else [])
            elif name == EXTRA_STATE_KEY:
                self.set_extra_state(state_dict[key])
            elif error := self.__load_tensor(name, key, state_dict[key], assign):
                error_msgs.append(error)
        if strict:
            unexpected_keys.extend(
                key
                for key in state_dict
                if key.startswith(prefix) and not self.__expects(key[len(prefix) :], names)
            )

    def __expects(self, key: str, own_names: list[str]) -> bool:
        child, dot, _ = key.partition(".")
        return child in self._modules if dot else key in own_names

    def __load_tensor(self, name: str, key: str, value: Any, assign: bool) -> str | None:
        """Returns what went wrong, if anything did."""
        registry: dict[str, Any] = self._parameters if name in self._parameters else self._buffers
        tensor = registry[name]
        if not isinstance(value, Tensor):
            return f"the entry {key} must be a tensor, got {type(value).__name__}"
        if is_lazy(tensor):
            if is_lazy(value):
                return None
            tensor.materialize(value.shape)
        if tensor.dim() == 0 and value.shape == (1,):  # as files from before 0-d tensors have it
            value = value[0]
        if value.shape != tensor.shape:
            return f"size mismatch for {key}: it is {value.shape}, and the model has {tensor.shape}"
        if tensor.is_meta and not value.is_meta and not assign:
            warnings.warn(f"copying {key} to the meta device; pass assign=True", stacklevel=2)
        try:
            with trivet.no_grad():
                if not assign:
                    tensor.copy_(value)
                elif not isinstance(tensor, Parameter):
                    setattr(self, name, value)
                elif isinstance(value, Parameter):
                    setattr(self, name, value.requires_grad_(tensor.requires_grad))
                else:
                    setattr(self, name, Parameter(value, tensor.requires_grad))
        except RuntimeError as error:
            return f"cannot load {key}: {error}"
        return None


class Loading:
    """One walk of `load_state_dict` over a tree of modules, and what it has found."""

    def __init__(self, metadata: Mapping[str, Any], assign: bool) -> None:
        self.metadata, self.assign = metadata, assign
        self.keys = _IncompatibleKeys([], [])
        self.errors: list[str] = []

    def visit(self, module: Stateful, entries: dict[str, Any], prefix: str) -> None:
        metadata = dict(self.metadata.get(prefix[:-1], {}))
        if self.assign:
            metadata["assign_to_params_buffers"] = True
        missing, unexpected = self.keys
        module._load_from_state_dict(
            entries, prefix, metadata, True, missing, unexpected, self.errors
        )
        for name, child in module._modules.items():
            if child is not None:
                below = f"{prefix}{name}."
                own = {key: value for key, value in entries.items() if key.startswith(below)}
                self.visit(child, own, below)
        for hook in module._load_state_dict_post_hooks.values():
            hook(module, self.keys)

    def key_errors(self) -> list[str]:
        return [
            f"{kind} key(s) in state_dict: " + ", ".join(f'"{key}"' for key in keys) + "."
            for kind, keys in zip(("Missing", "Unexpected"), self.keys, strict=True)
            if keys
        ]
