"""The base of every network, layer, loss and optimizer."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import trivet
from trivet.nn.modules._backward_hooks import BackwardHooks
from trivet.utils.hooks import RemovableHandle, add_hook

from .. import _checks, ops
from ..common.dtype import bfloat16, float16, float32
from ..common.parameter import DEFAULT_NAME, Parameter, ParameterTuple
from . import _calling

if TYPE_CHECKING:
    from typing_extensions import Self


class Cell:
    """Owns the parameters and cells that are assigned to its attributes.

    A parameter's `name` is its key in checkpoints. Assigning a cell renames its parameters after
    their attribute path, unless the owner was made with `auto_prefix=False`, as wrappers are.
    """

    training = False
    requires_grad = False
    phase = "train"
    _prefix = ""  # of the names that this cell's parameters were last given
    _precision: _calling.Precision | None = None
    _has_checked_names = False

    def __init__(self, auto_prefix: bool = True, flags: Mapping[str, Any] | None = None) -> None:
        self._params: dict[str, Any] = OrderedDict()
        self._cells: dict[str, Any] = OrderedDict()
        self._buffers: dict[str, bool] = {}  # whether each is part of the state dict
        self._forward_pre_hook: dict[int, Callable[..., Any]] = OrderedDict()
        self._forward_hook: dict[int, Callable[..., Any]] = OrderedDict()
        self._backward_pre_hook: dict[int, Callable[..., Any]] = OrderedDict()
        self._backward_hook: dict[int, Callable[..., Any]] = OrderedDict()
        self._auto_prefix = auto_prefix
        self._flags: dict[str, Any] = {}
        self.add_flags(**(flags or {}))

    @property
    def cls_name(self) -> str:
        return type(self).__name__

    # Calling

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{self.cls_name} must define construct")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not self._has_checked_names:
            self.check_names_and_refresh_name()
        if self._precision is not None:
            return self._precision.call(self._run, args, kwargs)
        return self._run(args, kwargs)

    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        for hook in tuple(self._forward_pre_hook.values()):
            if (changed := hook(self, args)) is not None:
                args = changed if isinstance(changed, tuple) else (changed,)
        watch = None
        if self._backward_pre_hook or self._backward_hook:
            hooks = [*self._backward_pre_hook.values()], [*self._backward_hook.values()]
            watch = BackwardHooks(self, *(list(map(_calling.on_face_tensors, h)) for h in hooks))
            args = watch.watch_inputs(args)
        if hasattr(type(self), "bprop"):
            output = _calling.call_with_bprop(self, args, kwargs)
        else:
            output = self.construct(*args, **kwargs)
        if watch is not None:
            output = watch.watch_outputs(output)
        for hook in tuple(self._forward_hook.values()):
            if (changed := hook(self, args, output)) is not None:
                output = changed
        return output

    def register_forward_pre_hook(self, hook_fn: Callable[..., Any]) -> RemovableHandle:
        return add_hook(self._forward_pre_hook, hook_fn)

    def register_forward_hook(self, hook_fn: Callable[..., Any]) -> RemovableHandle:
        return add_hook(self._forward_hook, hook_fn)

    def register_backward_pre_hook(self, hook_fn: Callable[..., Any]) -> RemovableHandle:
        return add_hook(self._backward_pre_hook, hook_fn)

    def register_backward_hook(self, hook_fn: Callable[..., Any]) -> RemovableHandle:
        return add_hook(self._backward_hook, hook_fn)

    # Members

    def __getattr__(self, name: str) -> Any:
        own = self.__dict__
        if "_params" not in own:
            raise AttributeError(
                f"{type(self).__name__} has no attribute {name!r}: call super().__init__() first"
            )
        for members in (own["_params"], own["_cells"]):
            if name in members:
                return members[name]
        if name == "cast":  # older releases gave every cell one, and programs rely on it
            return ops.cast
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        own = self.__dict__
        if isinstance(value, Parameter):
            own.pop(name, None)
            self.insert_param_to_cell(name, value)
        elif isinstance(value, Cell):
            own.pop(name, None)
            self._add_cell(name, value)
        elif name in own.get("_params", ()):
            self._overwrite_parameter(name, value)
        elif name in own.get("_cells", ()):
            self.insert_child_to_cell(name, value)
        else:
            if isinstance(value, ParameterTuple):
                self._add_parameters(value)
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        for members in (self._params, self._cells):
            if name in members:
                del members[name]
                return
        self._buffers.pop(name, None)
        super().__delattr__(name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *filter(str.isidentifier, (*self._params, *self._cells))]

    def _add_cell(self, name: str, cell: Cell) -> None:
        self.insert_child_to_cell(name, cell)
        if self._auto_prefix:
            cell.update_parameters_name(f"{name}.")

    def _add_parameters(self, parameters: ParameterTuple) -> None:
        added: dict[str, Parameter] = {}
        for parameter in parameters:
            if parameter.name == DEFAULT_NAME:
                parameter.name = f"{DEFAULT_NAME}${len(self._params) + len(added) + 1}"
            if added.setdefault(parameter.name, parameter) is not parameter:
                raise ValueError(f"{self.cls_name} has two parameters named {parameter.name!r}")
        self._params.update(added)

    def _overwrite_parameter(self, name: str, value: Any) -> None:
        if value is None:
            self._params[name] = None
        elif isinstance(value, trivet.Tensor) and self._params[name] is not None:
            self._params[name].set_data(value)
        else:
            raise TypeError(f"{name!r} must stay a Parameter, got {type(value).__name__}")

    def _insert(self, members: dict[str, Any], kind: type, name: str, member: Any) -> None:
        if member is not None and not isinstance(member, kind):
            raise TypeError(f"{name!r} must be a {kind.__name__}, got {type(member).__name__}")
        is_used = any(name in each for each in (self.__dict__, self._params, self._cells))
        if not name or (name not in members and (is_used or hasattr(type(self), name))):
            raise KeyError(f"the name {name!r} is empty, or {self.cls_name} uses it already")
        members[name] = member

    def insert_param_to_cell(
        self, param_name: str, param: Parameter | None, check_name_contain_dot: bool = True
    ) -> None:
        if check_name_contain_dot and "." in param_name:
            raise KeyError(f"a parameter's attribute must have no dot, got {param_name!r}")
        self._insert(self._params, Parameter, param_name, param)
        if param is not None and param.name == DEFAULT_NAME:
            param.name = param_name

    def insert_child_to_cell(self, child_name: str, child_cell: Cell | None) -> None:
        if "." in child_name:
            raise KeyError(f"a cell's name must have no dot, got {child_name!r}")
        self._insert(self._cells, Cell, child_name, child_cell)

    def register_buffer(self, name: str, tensor: Any, persistent: bool = True) -> None:
        setattr(self, name, tensor)
        self._buffers[name] = persistent

    # Walking the tree

    def name_cells(self) -> dict[str, Cell]:
        first_names = {id(cell): name for name, cell in reversed(self._cells.items())}
        children = ((name, cell) for name, cell in self._cells.items() if cell is not None)
        return OrderedDict(pair for pair in children if first_names[id(pair[1])] == pair[0])

    def cells(self) -> Any:
        return self.name_cells().values()

    def cells_and_names(
        self, cells: set[Cell] | None = None, name_prefix: str = ""
    ) -> Iterator[tuple[str, Cell]]:
        """This cell and all below it, each once. `cells` holds those to leave out."""
        cells = set() if cells is None else cells
        if self in cells:
            return
        cells.add(self)
        yield name_prefix, self
        for name, cell in self._cells.items():
            if cell is not None:
                yield from cell.cells_and_names(cells, _joined(name_prefix, name))

    def get_sub_cell(self, target: str) -> Cell:
        cell = self
        for name in filter(None, target.split(".")):
            cell = getattr(cell, name)
        return cell

    def parameters_and_names(
        self, name_prefix: str = "", expand: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Each parameter once, under its attribute path."""
        seen = set()
        owners = self.cells_and_names(None, name_prefix) if expand else [(name_prefix, self)]
        for path, cell in owners:
            for name, parameter in cell._params.items():
                if parameter is not None and id(parameter) not in seen:
                    seen.add(id(parameter))
                    yield _joined(path, name), parameter

    def get_parameters(self, expand: bool = True) -> Iterator[Parameter]:
        return (parameter for _, parameter in self.parameters_and_names(expand=expand))

    def trainable_params(self, recurse: bool = True) -> list[Parameter]:
        return [each for each in self.get_parameters(recurse) if each.requires_grad]

    def untrainable_params(self, recurse: bool = True) -> list[Parameter]:
        return [each for each in self.get_parameters(recurse) if not each.requires_grad]

    def parameters_dict(self, recurse: bool = True) -> dict[str, Parameter]:
        return OrderedDict((each.name, each) for each in self.get_parameters(recurse))

    def _buffers_and_names(self, all_of_them: bool) -> Iterator[tuple[str, Any]]:
        for path, cell in self.cells_and_names():
            for name, is_persistent in cell._buffers.items():
                if (all_of_them or is_persistent) and getattr(cell, name) is not None:
                    yield _joined(path, name), getattr(cell, name)

    def named_buffers(self) -> Iterator[tuple[str, Any]]:
        return self._buffers_and_names(all_of_them=True)

    def buffers(self) -> Iterator[Any]:
        return (buffer for _, buffer in self.named_buffers())

    def apply(self, fn: Callable[[Cell], Any]) -> Self:
        for cell in self.cells():
            cell.apply(fn)
        fn(self)
        return self

    # Names and state

    def update_parameters_name(self, prefix: str = "", recurse: bool = True) -> None:
        for path, cell in self.cells_and_names() if recurse else [("", self)]:
            cell._prefix = f"{prefix}{path}." if path else prefix
        for path, parameter in self.parameters_and_names(expand=recurse):
            parameter.name = prefix + path

    def check_names_and_refresh_name(self) -> None:
        """Two parameters of one name would be one in a checkpoint, so all then get their paths."""
        names = [parameter.name for parameter in self.get_parameters()]
        if len(set(names)) < len(names):
            self.update_parameters_name()
        self._has_checked_names = True

    def state_dict(self) -> dict[str, Any]:
        return OrderedDict([*self.parameters_and_names(), *self._buffers_and_names(False)])

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True) -> Any:
        """Returns the missing and the unexpected keys. A refused state changes nothing."""
        own = self.state_dict()
        missing = [key for key in own if key not in state_dict]
        unexpected = [key for key in state_dict if key not in own]
        if strict and (missing or unexpected):
            raise RuntimeError(f"load_state_dict: missing keys {missing}, unexpected {unexpected}")
        shared = [key for key in own if key in state_dict]
        for key in shared:
            if (given := tuple(state_dict[key].shape)) != own[key].shape:
                raise RuntimeError(f"load_state_dict: {key} is {own[key].shape}, got {given}")
        with trivet.no_grad():
            for key in shared:
                trivet.Tensor.copy_(own[key], state_dict[key])
        return trivet.nn.modules.module._IncompatibleKeys(missing, unexpected)

    # Modes

    def add_flags(self, **flags: Any) -> Self:
        self._flags.update(flags)
        self.__dict__.update(flags)
        return self

    def add_flags_recursive(self, **flags: Any) -> Self:
        for _, cell in self.cells_and_names():
            cell.add_flags(**flags)
        return self

    def get_flags(self) -> dict[str, Any]:
        return self._flags

    def set_train(self, mode: bool = True) -> Self:
        self.phase = "train" if mode else "predict"
        return self.add_flags_recursive(training=mode)

    def set_grad(self, requires_grad: bool = True) -> Self:
        """Only a note: whatever runs inside `grad` is taped."""
        self.requires_grad = requires_grad
        return self

    def to_float(self, dst_type: Any) -> Self:
        """Makes this cell and those below it compute in `dst_type`. Parameters keep their dtype."""
        _checks.one_of(dst_type, "to_float: dst_type", (float16, float32, bfloat16))
        for _, cell in self.cells_and_names():
            cell._precision = _calling.Precision(dst_type, inputs=dst_type)
        return self

    def _ignore_hint(self, *args: Any, **kwargs: Any) -> None:
        """These steer MindSpore's compiler and lazy allocation, and change no result."""

    init_parameters_data = set_inputs = set_jit_config = compile = recompute = _ignore_hint

    # Printing

    def extend_repr(self) -> str:
        return ""

    def __repr__(self) -> str:
        lines = self.extend_repr().splitlines()
        if len(lines) <= 1 and not self._cells:
            return f"{self.cls_name}({''.join(lines)})"
        lines += [f"({name}): {cell!r}" for name, cell in self._cells.items()]
        return "\n".join([f"{self.cls_name}(", *lines]).replace("\n", "\n  ") + "\n)"


def _joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
