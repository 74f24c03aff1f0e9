from __future__ import annotations

from collections.abc import Callable
from typing import Any

import trivet
from trivet import Tensor

from ._fused import check_options
from ._line_search import Trial, WolfeSearch
from .optimizer import Optimizer, ParamsT

# A step with less curvature than this would spoil the estimate of the inverse Hessian.
MIN_CURVATURE = 1e-10


def _real_parts(tensor: Tensor) -> Tensor:
    return trivet.view_as_real(tensor) if tensor.is_complex() else tensor


def _largest(vector: Tensor) -> float:
    return float(vector.abs().max())


class _Objective:
    """The closure, as a function of all parameters laid end to end."""

    def __init__(self, params: list[Tensor], closure: Callable[[], Any]) -> None:
        self.params = params
        self.closure = closure
        self.evaluations = 0
        self.first_result: Any = None

    def evaluate(self) -> tuple[float, Tensor]:
        """The loss and the gradient at the parameters as they are."""
        with trivet.enable_grad():
            loss = self.closure()
        if self.evaluations == 0:
            self.first_result = loss
        self.evaluations += 1
        grads = [trivet.zeros_like(p) if p.grad is None else p.grad for p in self.params]
        return float(loss), trivet.cat([_real_parts(grad).reshape(-1) for grad in grads])

    def move(self, direction: Tensor, distance: float) -> None:
        parts = [_real_parts(param) for param in self.params]
        pieces = direction.split([part.numel() for part in parts])
        for part, piece in zip(parts, pieces, strict=True):
            part.add_(piece.view_as(part), alpha=distance)

    def search(self, direction: Tensor, start: Trial, distance: float, budget: int) -> Trial:
        """Finds a good distance, and leaves the parameters where they were."""
        origin = [param.clone() for param in self.params]

        def probe(distance: float) -> Trial:
            self.move(direction, distance)
            loss, gradient = self.evaluate()
            for param, before in zip(self.params, origin, strict=True):
                param.copy_(before)
            return Trial(distance, loss, float(gradient.dot(direction)), gradient)

        return WolfeSearch(probe, start, _largest(direction), budget).run(distance)


def _remember(state: dict[str, Any], gradient: Tensor, history_size: int) -> None:
    """Adds the last move, and the change of gradient that it made, to the history."""
    change, move = gradient - state["prev_flat_grad"], state["d"] * state["t"]
    curvature = change.dot(move)
    if curvature > MIN_CURVATURE:
        for name, item in (("old_dirs", change), ("old_stps", move), ("ro", 1 / curvature)):
            state[name] = [*state[name], item][-history_size:]
        state["H_diag"] = curvature / change.dot(change)


def _newton_direction(state: dict[str, Any], gradient: Tensor) -> Tensor:
    """The two-loop recursion (Nocedal and Wright, algorithm 7.4)."""
    history = list(zip(state["old_dirs"], state["old_stps"], state["ro"], strict=True))
    direction, weights = -gradient, []
    for change, move, inverse_curvature in reversed(history):
        weights.append(move.dot(direction) * inverse_curvature)
        direction.addcmul_(change, weights[-1], value=-1)
    direction.mul_(state["H_diag"])
    for change, move, inverse_curvature in history:
        direction.addcmul_(move, weights.pop() - change.dot(direction) * inverse_curvature)
    return direction


class LBFGS(Optimizer):
    """Limited-memory BFGS. One `step` runs up to `max_iter` iterations, so it needs a closure."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        defaults = {
            "lr": lr,
            "max_iter": max_iter,
            "max_eval": max_iter * 5 // 4 if max_eval is None else max_eval,
            "tolerance_grad": tolerance_grad,
            "tolerance_change": tolerance_change,
            "history_size": history_size,
            "line_search_fn": line_search_fn,
        }
        check_options(defaults)
        super().__init__(params, defaults)
        if len(self.param_groups) != 1:
            raise ValueError(f"LBFGS takes one parameter group, got {len(self.param_groups)}")

    def step(self, closure: Callable[[], Any]) -> Any:  # type: ignore[override]
        """Returns the closure's first result. It must clear the gradients and compute new ones."""
        group = self.param_groups[0]
        if group["line_search_fn"] not in (None, "strong_wolfe"):
            raise RuntimeError(
                f"line_search_fn must be None or 'strong_wolfe', got {group['line_search_fn']!r}"
            )
        state = self.state[group["params"][0]]
        if not state:
            state.update(func_evals=0, n_iter=0)
        objective = _Objective(group["params"], closure)
        with trivet.no_grad():
            _minimize(objective, group, state)
        state["func_evals"] += objective.evaluations
        return objective.first_result


def _plan_move(group: dict[str, Any], state: dict[str, Any], loss: float, gradient: Tensor) -> None:
    """Sets the direction `d` and the distance `t`."""
    distance = float(group["lr"])
    if state["n_iter"] == 0:
        state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1)
        distance /= max(1.0, float(gradient.abs().sum()))
    else:
        _remember(state, gradient, group["history_size"])
    state.update(d=_newton_direction(state, gradient), t=distance)
    state.update(prev_flat_grad=gradient, prev_loss=loss, n_iter=state["n_iter"] + 1)


def _minimize(objective: _Objective, group: dict[str, Any], state: dict[str, Any]) -> None:
    loss, gradient = objective.evaluate()
    tolerance = group["tolerance_change"]
    for remaining in reversed(range(group["max_iter"])):
        if _largest(gradient) <= group["tolerance_grad"]:
            return
        _plan_move(group, state, loss, gradient)
        direction = state["d"]
        start = Trial(0.0, loss, float(gradient.dot(direction)), gradient)
        if start.slope > -tolerance:
            return
        if group["line_search_fn"]:
            budget = group["max_eval"] - objective.evaluations
            state["t"], loss, _, gradient = objective.search(direction, start, state["t"], budget)
        objective.move(direction, state["t"])
        if remaining and not group["line_search_fn"]:
            loss, gradient = objective.evaluate()
        stalled = (
            _largest(direction) * state["t"] <= tolerance or abs(loss - start.loss) < tolerance
        )
        if stalled or objective.evaluations >= group["max_eval"]:
            return
