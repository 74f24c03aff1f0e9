"""Makes a cell of one of PyTorch's optimizers, so that checkpoints hold its state."""

from __future__ import annotations

from typing import Any

from trivet import optim
from trivet.optim import _fused

from ... import _stepping
from ...common.dtype import float32
from ...common.parameter import Parameter
from ...common.tensor import Tensor
from ...nn.cell import Cell


class OptimizerCell(Cell):
    """Stands before an optimizer among a class's bases.

    The state is made at once, as parameters, since a checkpoint is loaded before the first step.
    """

    parameters = property(_stepping.parameters_of)
    construct = _stepping.step_with

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(auto_prefix=False)
        super(Cell, self).__init__(*args, **kwargs)
        self._started: list[dict[str, Any]] = []
        self._start_new_groups()

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        super().add_param_group(param_group)  # type: ignore[misc]
        if "_started" in vars(self):
            self._start_new_groups()

    def _start_new_groups(self) -> None:
        for group in self.param_groups[len(self._started) :]:
            for param in group["params"]:
                self._keep_state_of(param, group)
            if "lr" in group:
                name = f"learning_rate_group_{len(self._started)}"
                group["lr"] = Parameter(Tensor(group["lr"], float32), name, requires_grad=False)
            self._started.append(group)

    def _keep_state_of(self, param: Any, group: dict[str, Any]) -> None:
        name = getattr(param, "name", None) or str(len(self._params))
        if isinstance(param, Parameter):
            self._params[name] = param
        for key, value in self._first_state(param, group).items():
            kept = Parameter(value, f"{key}.{name}", requires_grad=False)
            self.state[param][key] = self._params[kept.name] = kept

    def _first_state(self, param: Any, group: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(self, _fused.FusedOptimizer):
            return {}
        return dict(self.state[param] or self._start(param, group))

    def __getstate__(self) -> dict[str, Any]:
        own = {name: vars(self)[name] for name in (*vars(Cell()), "_started")}
        return optim.Optimizer.__getstate__(self) | own  # type: ignore[arg-type]


class SGDCell(OptimizerCell):
    def _first_state(self, param: Any, group: dict[str, Any]) -> dict[str, Any]:
        state = _fused.zeros(param, "momentum_buffer") if group["momentum"] else {}
        return state | {"step": _fused.counter()} if state and group["dampening"] else state

    def _step_group(self, group: dict[str, Any], params: list[Any]) -> None:
        step = super()._step_group  # type: ignore[misc]
        if not (group["momentum"] and group["dampening"]):
            return step(group, params)
        for param in params:  # A parameter's first step is not dampened.
            steps = self.state[param].setdefault("step", _fused.counter())
            step(group if steps else group | {"dampening": 0}, [param])
            steps.add_(1)
