"""What every optimizer shares: groups, rates, weight decay and the loss scale."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import trivet
from trivet import _C, _checker

from ... import _checks
from ...common.dtype import float32, int32
from ...common.parameter import Parameter, ParameterTuple
from ...common.tensor import Tensor
from ...ops.composite import HyperMap, Map
from ..cell import Cell
from ..layer.container import CellList
from ..learning_rate_schedule import LearningRateSchedule

ops: Any = _C.internal
_GROUP_KEYS = ("params", "lr", "weight_decay", "grad_centralization", "order_params")


def opt_init_args_register(fn: Callable[..., None]) -> Callable[..., None]:
    """MindSpore notes an optimizer's arguments for its boost mode, which Trivet does not need."""
    return fn


def _number(value: Any) -> Tensor:
    return Tensor(float(value), float32)


class _Rate(LearningRateSchedule):
    """A parameter that holds one rate for each step, or one for all."""

    def __init__(self, learning_rate: Parameter) -> None:
        super().__init__(auto_prefix=False)
        self.learning_rate = learning_rate

    def construct(self, global_step: Any) -> Any:
        rates = self.learning_rate
        try:
            return trivet.index_select(rates, 0, global_step) if rates.ndim else rates
        except IndexError:
            raise IndexError(
                f"the list of learning rates has run out after {len(rates)} steps"
            ) from None


def _as_rate(given: Any, name: str) -> Parameter | Cell:
    if isinstance(given, Cell):
        return given
    if isinstance(given, (str, type(None))):
        raise TypeError(f"a learning rate is a number, numbers or a schedule, got {given!r}")
    is_listed = isinstance(given, Iterable) and not hasattr(given, "shape")
    if not isinstance(given, (Iterable, trivet.Tensor)):
        _checks.at_least(given, "learning_rate")
    rates = Parameter(Tensor(list(given) if is_listed else given, float32), name)
    if rates.ndim > 1:
        raise ValueError(f"learning rates must have one dim, got shape {rates.shape}")
    return _Rate(rates) if rates.ndim else rates


@dataclass
class _Member:
    parameter: Parameter
    rate: Any
    decay: Any
    is_decayed: bool
    is_centralized: bool = False


def _checked_parameters(given: Any) -> list[Any]:
    if not (items := list(given or ())):
        raise ValueError("an optimizer and each of its groups need at least one parameter")
    return items


class Optimizer(Cell):
    """Called with one gradient for each of `parameters`, it updates them.

    Its rates, its step count and its state are parameters of its own, so checkpoints hold them.
    """

    def __init__(
        self, learning_rate: Any, parameters: Any, weight_decay: Any = 0.0, loss_scale: float = 1.0
    ) -> None:
        super().__init__(auto_prefix=False)
        self.loss_scale = float(_checks.positive(loss_scale, "loss_scale"))
        self.global_step = Parameter(Tensor([0], int32))
        given = _checked_parameters(parameters)
        self.is_group = isinstance(given[0], dict)
        rate, decay = _as_rate(learning_rate, "learning_rate"), self._as_decay(weight_decay)
        if self.is_group:
            members = self._members_of_groups(given, rate, decay)
        else:
            members = [self._member(each, rate, decay) for each in given]
            for member in members:
                name = member.parameter.name
                member.is_decayed &= "beta" not in name and "gamma" not in name

        self.is_group_lr = any(member.rate is not rate for member in members)
        self.dynamic_lr = any(isinstance(member.rate, Cell) for member in members)
        self.learning_rate: Any = self._gathered_rates(members) if self.is_group_lr else rate
        self.parameters = self._parameters = ParameterTuple(each.parameter for each in members)
        self.weight_decay = tuple(each.decay for each in members) if self.is_group else decay
        self.decay_flags = tuple(each.is_decayed for each in members)
        self.grad_centralization_flags = tuple(each.is_centralized for each in members)
        self._no_decay = _number(0)
        alike: dict[tuple[int, int, bool], list[int]] = {}
        for index, each in enumerate(members):
            alike.setdefault((id(each.rate), id(each.decay), each.is_decayed), []).append(index)
        self._alike = list(alike.values())

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if _checker.running is None:
            return super().__call__(*args, **kwargs)
        _checker.running.before_step(self)
        result = super().__call__(*args, **kwargs)
        _checker.running.after_step(self)
        return result

    def _as_decay(self, given: Any) -> Any:
        """It is added to gradients that are still scaled."""
        if isinstance(given, Cell):
            return lambda step: given(step) * self.loss_scale
        return _number(_checks.at_least(given, "weight_decay") * self.loss_scale)

    def _member(self, parameter: Any, rate: Any, decay: Any) -> _Member:
        if not isinstance(parameter, Parameter):
            raise TypeError(f"{self.cls_name} updates Parameters, got {type(parameter).__name__}")
        return _Member(parameter, rate, decay, callable(decay) or float(decay) > 0)

    def _members_of_groups(self, groups: list[Any], rate: Any, decay: Any) -> list[_Member]:
        members: dict[int, _Member] = {}
        order = None
        for number, group in enumerate(groups):
            if unknown := group.keys() - _GROUP_KEYS:
                raise KeyError(f"a group's keys are among {_GROUP_KEYS}, got {sorted(unknown)}")
            if "order_params" in group:
                order = [id(parameter) for parameter in group["order_params"]]
                continue
            name = f"learning_rate_group_{number}"
            own_rate = _as_rate(group["lr"], name) if "lr" in group else rate
            own_decay = self._as_decay(group["weight_decay"]) if "weight_decay" in group else decay
            for parameter in _checked_parameters(group["params"]):
                if id(parameter) in members:
                    raise RuntimeError(f"the parameter {parameter.name} is in two groups")
                member = members[id(parameter)] = self._member(parameter, own_rate, own_decay)
                member.is_centralized = group.get("grad_centralization", False)
        if order and sorted(order) != sorted(members):
            raise ValueError("order_params must list the parameters of the groups, each once")
        return [members[key] for key in order or members]

    def _gathered_rates(self, members: list[_Member]) -> Any:
        rates = [member.rate for member in members]
        if not self.dynamic_lr:
            return ParameterTuple(rates)
        cells = {id(rate): rate if isinstance(rate, Cell) else _Rate(rate) for rate in rates}
        return CellList((cells[id(rate)] for rate in rates), auto_prefix=False)

    def _at_this_step(self, setting: Any) -> Any:
        """A tensor for a schedule, and a tuple of them for several."""
        if isinstance(setting, (tuple, CellList)):
            distinct = {id(each): each for each in setting}
            values = {key: self._at_this_step(each) for key, each in distinct.items()}
            return tuple(values[id(each)] for each in setting)
        if not callable(setting):
            return setting
        value = setting(self.global_step)
        is_tensor = isinstance(value, trivet.Tensor)
        return trivet.reshape(value, ()).to(float32) if is_tensor else _number(value)

    def get_lr(self) -> Any:
        return self._at_this_step(self.learning_rate)

    def get_weight_decay(self) -> Any:
        return self._at_this_step(self.weight_decay)

    def get_lr_parameter(self, param: Any) -> Any:
        if isinstance(param, list):
            return [self.get_lr_parameter(each) for each in param]
        places = [index for index, each in enumerate(self.parameters) if each is param]
        if not places:
            raise ValueError(f"{self.cls_name} does not update the parameter {param.name}")
        rate = self.learning_rate[places[0]] if self.is_group_lr else self.learning_rate
        return rate.learning_rate if isinstance(rate, _Rate) else rate

    # For optimizers that programs write themselves. Those here do the same within their one pass.

    hyper_map, map_ = HyperMap(), Map()

    def decay_weight(self, gradients: Any) -> tuple[Any, ...]:
        decays = self.get_weight_decay()
        members = zip(gradients, self.parameters, self.decay_flags, strict=True)
        return tuple(
            gradient + parameter * _entry(decays, index) if is_decayed else gradient
            for index, (gradient, parameter, is_decayed) in enumerate(members)
        )

    def gradients_centralization(self, gradients: Any) -> tuple[Any, ...]:
        """Like MindSpore's, it passes over a gradient whose second size is no multiple of 16."""
        return tuple(
            each - trivet.mean(each, tuple(range(1, each.ndim)), True)
            if is_centralized and each.ndim > 1 and each.shape[1] % 16 == 0
            else each
            for each, is_centralized in zip(gradients, self.grad_centralization_flags, strict=True)
        )

    def scale_grad(self, gradients: Any) -> tuple[Any, ...]:
        factor = 1 / self.loss_scale
        return tuple(gradients if factor == 1 else (each * factor for each in gradients))

    def flatten_gradients(self, gradients: Any) -> Any:
        return gradients


def _entry(setting: Any, index: int) -> Any:
    return setting[index] if isinstance(setting, tuple) else setting


class FusedOptimizer(Optimizer):
    """Runs one update for each set of parameters that share a rate and a decay."""

    def _update(self, shared: tuple[Any, ...], *states: list[Any]) -> None:
        """`shared` is the ops' first arguments: parameters, gradients, rate, decay and unscale."""
        raise NotImplementedError

    def _states(self) -> tuple[Any, ...]:
        """Each is empty, or has a tensor for each parameter."""
        raise NotImplementedError

    def _begin_step(self) -> None:
        pass

    def _prepared(self, gradients: Any) -> tuple[Any, Any]:
        """The gradients, centralized where that is asked for, and the decays left to apply."""
        if not any(self.grad_centralization_flags):
            return gradients, self.get_weight_decay()
        return self.gradients_centralization(self.decay_weight(gradients)), self._no_decay

    def construct(self, gradients: Any) -> tuple[bool, ...]:
        self._check_gradients(gradients)
        return self._step(*self._prepared(gradients), unscale=1 / self.loss_scale)

    def _step(self, gradients: Any, decays: Any, unscale: float) -> tuple[bool, ...]:
        rates = self.get_lr()
        lists = (self.parameters, gradients, *self._states())
        with trivet.no_grad():
            self._begin_step()
            for indices in self._alike:
                first = indices[0]
                decay = _entry(decays, first) if self.decay_flags[first] else self._no_decay
                params, grads, *states = ([each[i] for i in indices if each] for each in lists)
                shared = (params, grads, _entry(rates, first), decay, unscale)
                self._update(shared, *states)
            trivet.Tensor.add_(self.global_step, 1)
        return (True,) * len(gradients)

    def _check_gradients(self, gradients: Any) -> None:
        """Before anything is written, so that a refused step changes nothing."""
        if not isinstance(gradients, (tuple, list)):
            raise TypeError(f"{self.cls_name} takes a tuple of gradients, got {type(gradients)}")
        if len(gradients) != len(self.parameters):
            raise ValueError(
                f"{self.cls_name} needs one gradient for each of its {len(self.parameters)} "
                f"parameters, got {len(gradients)}"
            )
        for parameter, gradient in zip(self.parameters, gradients, strict=True):
            if (shape := getattr(gradient, "shape", None)) != parameter.shape:
                raise ValueError(
                    f"{parameter.name} needs a gradient of shape {parameter.shape}, got {shape}"
                )
