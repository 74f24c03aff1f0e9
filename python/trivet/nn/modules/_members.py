"""The part of Module that holds parameters, buffers and submodules, and walks over them."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, cast

from trivet import Tensor
from trivet.utils.hooks import RemovableHandle, add_hook

from ..parameter import Buffer, Parameter

if TYPE_CHECKING:
    from .module import Module

REGISTRIES = ("_parameters", "_buffers", "_modules")
# `jit.script` returns the module itself, so `jit.script(module).save(...)` ends up here.
_SAVING_ADVICE = (
    ". Trivet lacks TorchScript: use torch.jit.trace(module, example).save(f), or "
    "torch.save(module.state_dict(), f)"
)

# `hook(module, name, member)` sees what any module registers, and may return a replacement.
_registration_hooks: dict[str, Any] = {registry: OrderedDict() for registry in REGISTRIES}


def register_module_parameter_registration_hook(hook: Callable[..., Any]) -> RemovableHandle:
    return add_hook(_registration_hooks["_parameters"], hook)


def register_module_buffer_registration_hook(hook: Callable[..., Any]) -> RemovableHandle:
    return add_hook(_registration_hooks["_buffers"], hook)


def register_module_module_registration_hook(hook: Callable[..., Any]) -> RemovableHandle:
    return add_hook(_registration_hooks["_modules"], hook)


class MemberShortcut:
    """Reads a member without the failed lookup that precedes `__getattr__` and costs most of it.

    A class gains one the first time that a member is read. It keeps no value, so it cannot go
    stale, and wherever it does not apply the lookup goes on as if it were not there.
    """

    __slots__ = ("name", "owner", "registry")

    def __init__(self, owner: type, registry: str, name: str) -> None:
        self.owner, self.registry, self.name = owner, registry, name

    @classmethod
    def install(cls, owner: Any, registry: str, name: str) -> None:
        inherited = (vars(base)[name] for base in owner.__mro__ if name in vars(base))
        if (
            name.isidentifier()
            and name not in vars(owner)
            and owner.__getattr__ is Members.__getattr__
            and all(isinstance(found, cls) for found in inherited)
        ):
            setattr(owner, name, cls(owner, registry, name))

    def __get__(self, module: Any, owner: type | None = None) -> Any:
        if type(module) is self.owner:
            try:
                return module.__dict__[self.registry][self.name]
            except KeyError:
                pass
        return getattr(super(self.owner, owner if module is None else module), self.name)


def qualified(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


class Members:
    """Helpers in Module's bases have mangled names, so that no user's method replaces one."""

    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Tensor | None]
    _modules: dict[str, Any]
    _non_persistent_buffers_set: set[str]

    def __getattr__(self, name: str) -> Any:
        for registry in REGISTRIES:
            members = self.__dict__.get(registry, ())
            if name in members:
                MemberShortcut.install(type(self), registry, name)
                return members[name]
        advice = _SAVING_ADVICE if name == "save" else ""
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'{advice}")

    def __setattr__(self, name: str, value: Any) -> None:
        state = self.__dict__
        if isinstance(value, Parameter):
            self.__vacate(name, keep="_parameters")
            self.register_parameter(name, value)
        elif name in state.get("_parameters", ()):
            self.register_parameter(name, value)
        elif isinstance(value, Members):
            self.__vacate(name, keep="_modules")
            self.__store("_modules", name, value)
        elif name in state.get("_modules", ()):
            _check_kind(name, value, Members, "Module")
            self.__store("_modules", name, value)
        elif isinstance(value, Buffer):
            self.register_buffer(name, value, value.persistent)
        elif name in state.get("_buffers", ()):
            self.register_buffer(name, value, name not in self._non_persistent_buffers_set)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        if any(name in self.__dict__[registry] for registry in REGISTRIES):
            self.__vacate(name)
        else:
            super().__delattr__(name)

    def __dir__(self) -> list[str]:
        members = [name for registry in REGISTRIES for name in self.__dict__[registry]]
        inherited = [name for name in dir(type(self)) if hasattr(type(self), name)]
        return sorted(name for name in {*inherited, *vars(self), *members} if not name[0].isdigit())

    def __check_initialized(self, name: str) -> None:
        if "_parameters" not in self.__dict__:
            raise AttributeError(f"cannot assign '{name}' before the call to Module.__init__()")

    def __vacate(self, name: str, keep: str = "") -> None:
        """Removes `name` from everywhere but the registry `keep`, where it holds its place."""
        self.__check_initialized(name)
        self.__dict__.pop(name, None)
        self._non_persistent_buffers_set.discard(name)
        for registry in REGISTRIES:
            if registry != keep:
                self.__dict__[registry].pop(name, None)

    def __store(self, registry: str, name: str, member: Any) -> None:
        if member is not None:
            for hook in _registration_hooks[registry].values():
                if (replacement := hook(self, name, member)) is not None:
                    member = replacement
        self.__dict__[registry][name] = member

    def __check_name(self, name: str, registry: str) -> None:
        self.__check_initialized(name)
        if not isinstance(name, str):
            raise TypeError(f"a member's name must be a string, got {type(name).__name__}")
        if not name or "." in name:
            raise KeyError(f"a member's name must not be empty or contain a dot, got '{name}'")
        if name not in self.__dict__[registry] and hasattr(self, name):
            raise KeyError(f"attribute '{name}' already exists")

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        self.__check_name(name, "_parameters")
        _check_kind(name, param, Parameter, "Parameter")
        if param is not None and param.grad_fn is not None:
            raise ValueError(f"the parameter '{name}' must be a leaf, but it is an op's result")
        self.__store("_parameters", name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Adds state that is not trained. Unless `persistent`, `state_dict` leaves it out."""
        self.__check_name(name, "_buffers")
        _check_kind(name, tensor, Tensor, "Tensor")
        self.__store("_buffers", name, tensor)
        if persistent:
            self._non_persistent_buffers_set.discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        _check_kind(name, module, Members, "Module")
        self.__check_name(name, "_modules")
        self.__store("_modules", name, module)

    def register_module(self, name: str, module: Module | None) -> None:
        self.add_module(name, module)

    def get_submodule(self, target: str) -> Module:
        """Follows a dotted path such as "layers.0.conv"."""
        module: Any = self
        for name in target.split(".") if target else ():
            module = getattr(module, name)
            if not isinstance(module, Members):
                raise AttributeError(f"'{name}' in '{target}' is not a Module")
        return cast("Module", module)

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        if not target:
            raise ValueError("the path of the submodule to set must not be empty")
        if not isinstance(module, Members):
            raise ValueError(f"a submodule must be a Module, got {type(module).__name__}")
        path, _, name = target.rpartition(".")
        parent = self.get_submodule(path)
        if strict or hasattr(parent, name):
            parent.get_submodule(name)
        setattr(parent, name, module)

    def get_parameter(self, target: str) -> Parameter:
        path, _, name = target.rpartition(".")
        parameter = getattr(self.get_submodule(path), name)
        if not isinstance(parameter, Parameter):
            raise AttributeError(f"'{target}' is not a Parameter")
        return parameter

    def get_buffer(self, target: str) -> Tensor | None:
        path, _, name = target.rpartition(".")
        buffers = self.get_submodule(path)._buffers
        if name not in buffers:
            raise AttributeError(f"'{target}' is not a buffer")
        return buffers[name]

    def named_children(self) -> Iterator[tuple[str, Module]]:
        seen = {id(None)}
        for name, module in self._modules.items():
            if id(module) not in seen:
                seen.add(id(module))
                yield name, module

    def children(self) -> Iterator[Module]:
        for _, module in self.named_children():
            yield module

    def named_modules(
        self, memo: set[Any] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """Yields this module and all below it, parents first, except for those in `memo`."""
        memo = set() if memo is None else memo
        if self in memo:
            return
        if remove_duplicate:
            memo.add(self)
        yield prefix, cast("Module", self)
        for name, module in self._modules.items():
            if module is not None:
                yield from module.named_modules(memo, qualified(prefix, name), remove_duplicate)

    def modules(self, remove_duplicate: bool = True) -> Iterator[Module]:
        for _, module in self.named_modules(remove_duplicate=remove_duplicate):
            yield module

    def _named_members(
        self,
        get_members_fn: Callable[[Any], Iterable[tuple[str, Any]]],
        prefix: str = "",
        recurse: bool = True,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Any]]:
        owners: Iterable[tuple[str, Members]] = [(prefix, self)]
        if recurse:
            owners = self.named_modules(prefix=prefix, remove_duplicate=remove_duplicate)
        seen: dict[int, Any] = {}  # holds each member, so that its id is not reused
        for path, module in owners:
            for name, member in get_members_fn(module):
                if member is not None and id(member) not in seen:
                    if remove_duplicate:
                        seen[id(member)] = member
                    yield qualified(path, name), member

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        return self._named_members(
            lambda module: module._parameters.items(), prefix, recurse, remove_duplicate
        )

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        for _, parameter in self.named_parameters(recurse=recurse):
            yield parameter

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        return self._named_members(
            lambda module: module._buffers.items(), prefix, recurse, remove_duplicate
        )

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        for _, buffer in self.named_buffers(recurse=recurse):
            yield buffer


def _check_kind(name: str, value: object, kind: type, kind_name: str) -> None:
    if value is not None and not isinstance(value, kind):
        raise TypeError(f"'{name}' must be a {kind_name} or None, got {type(value).__name__}")
