"""Recurrent layers over whole sequences, and their single steps."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import Any

import trivet
from trivet import Tensor

from .. import init
from ..utils.rnn import PackedSequence
from .module import Module
from .utils import check_rank, new_parameter, settings, unusual

_GATES = {"LSTM": 4, "GRU": 3, "RNN_TANH": 1, "RNN_RELU": 1}
_SETTING_TYPES = {"input_size": int, "hidden_size": int, "bias": bool, "batch_first": bool}


def _reset_recurrent(module: Module) -> None:
    bound = 1 / math.sqrt(module.hidden_size) if module.hidden_size else 0
    for parameter in module.parameters():
        init.uniform_(parameter, -bound, bound)


def _describe(module: Module, **defaults: object) -> str:
    shown = settings(module, *unusual(module, **defaults))
    return f"{module.input_size}, {module.hidden_size}, {shown}".rstrip(", ")


def _check_nonlinearity(nonlinearity: str) -> None:
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f"the nonlinearity must be 'tanh' or 'relu', got {nonlinearity!r}")


class RNNBase(Module):
    """A stack of layers. A state is one tensor, or for an LSTM the pair (hidden, cell)."""

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.mode = mode
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.num_layers = num_layers
        self.bias = bias
        self.batch_first = batch_first
        self.dropout = float(dropout)
        self.bidirectional = bidirectional
        self.proj_size = proj_size
        self._check_settings()

        self._all_weights: list[list[str]] = []
        for layer in range(num_layers):
            for suffix in ("", "_reverse") if bidirectional else ("",):
                sizes = {
                    f"{role}_l{layer}{suffix}": s
                    for role, s in self._layer_weight_sizes(layer).items()
                }
                for name in sizes:
                    self.register_parameter(name, new_parameter(sizes[name], device, dtype))
                self._all_weights.append(list(sizes))
        self._flat_weights_names = [name for names in self._all_weights for name in names]
        self._init_flat_weights()
        self.reset_parameters()

    def _check_settings(self) -> None:
        if self.mode not in _GATES:
            raise ValueError(f"the mode must be one of {list(_GATES)}, got {self.mode!r}")
        for name, kind in _SETTING_TYPES.items():
            if not isinstance(value := getattr(self, name), kind):
                raise TypeError(f"{name} must be of type {kind.__name__}, got {value!r}")
        if min(self.input_size, self.hidden_size, self.num_layers) <= 0:
            sizes = settings(self, "input_size", "hidden_size", "num_layers")
            raise ValueError(f"sizes must be positive, got {sizes}")
        if not 0 <= self.proj_size < self.hidden_size:
            sizes = settings(self, "proj_size", "hidden_size")
            raise ValueError(f"proj_size must be below hidden_size and not negative, got {sizes}")
        if self.proj_size and self.mode != "LSTM":
            raise ValueError(f"only an LSTM takes proj_size, got {self.proj_size} for {self.mode}")
        if not 0 <= self.dropout <= 1:
            raise ValueError(f"the dropout probability must be from 0 to 1, got {self.dropout}")
        if self.dropout and self.num_layers == 1:
            warnings.warn("dropout applies between layers, and there is only one", stacklevel=4)

    @property
    def _directions(self) -> int:
        return 2 if self.bidirectional else 1

    def _layer_weight_sizes(self, layer: int) -> dict[str, tuple[int, ...]]:
        gates = _GATES[self.mode] * self.hidden_size
        outputs = self.proj_size or self.hidden_size
        inputs = self._directions * outputs if layer else self.input_size
        sizes: dict[str, tuple[int, ...]] = {
            "weight_ih": (gates, inputs),
            "weight_hh": (gates, outputs),
        }
        if self.bias:
            sizes |= {"bias_ih": (gates,), "bias_hh": (gates,)}
        if self.proj_size:
            sizes["weight_hr"] = (self.proj_size, self.hidden_size)
        return sizes

    def _init_flat_weights(self) -> None:
        self._flat_weights = [getattr(self, name, None) for name in self._flat_weights_names]

    def __getstate__(self) -> dict[str, Any]:
        self._init_flat_weights()
        return super().__getstate__()

    @property
    def all_weights(self) -> list[list[Tensor]]:
        return [[getattr(self, name) for name in names] for names in self._all_weights]

    def flatten_parameters(self) -> None:
        """Does nothing, as on PyTorch's CPU: the kernels read each weight where it is."""

    def reset_parameters(self) -> None:
        _reset_recurrent(self)

    def forward(self, input: Any, hx: Any = None) -> tuple[Any, Any]:
        """Returns the last layer's output at every step, and every layer's final state."""
        states = None if hx is None else list(hx) if self.mode == "LSTM" else [hx]
        if isinstance(input, PackedSequence):
            output, states = self._run_packed(input, states)
        elif input.dim() == 2:
            batch_dim = 0 if self.batch_first else 1
            states = states and [state.unsqueeze(1) for state in states]
            output, states = self._run_padded(input.unsqueeze(batch_dim), states)
            output, states = output.squeeze(batch_dim), [state.squeeze(1) for state in states]
        else:
            check_rank(input, "the input", 2, 3)
            output, states = self._run_padded(input, states)
        return output, tuple(states) if self.mode == "LSTM" else states[0]

    def _run_padded(self, input: Tensor, states: list[Tensor] | None) -> tuple[Any, list[Tensor]]:
        batch = input.shape[0 if self.batch_first else 1]
        states = self._checked_states(input, batch, states)
        output, *states = self._run_layers((input,), states, self.batch_first)
        return output, states

    def _run_packed(
        self, input: PackedSequence, states: list[Tensor] | None
    ) -> tuple[Any, list[Tensor]]:
        states = self._checked_states(input.data, int(input.batch_sizes[0]), states)
        states = _reordered(states, input.sorted_indices)
        data, *states = self._run_layers((input.data, input.batch_sizes), states)
        return input._replace(data=data), _reordered(states, input.unsorted_indices)

    def _run_layers(self, inputs: tuple[Tensor, ...], states: list[Tensor], *layout: bool) -> Any:
        self._init_flat_weights()
        op = getattr(trivet, self.mode.lower())
        options = (self.bias, self.num_layers, self.dropout, self.training, self.bidirectional)
        hx = states if self.mode == "LSTM" else states[0]
        return op(*inputs, hx, self._flat_weights, *options, *layout)

    def _checked_states(
        self, input: Tensor, batch: int, states: list[Tensor] | None
    ) -> list[Tensor]:
        dtype = getattr(self, self._flat_weights_names[0]).dtype
        if input.dtype != dtype and not trivet.is_autocast_enabled(input.device.type):
            raise ValueError(f"the input must be {dtype} like the weights, got {input.dtype}")
        if input.shape[-1] != self.input_size:
            raise RuntimeError(
                f"the input must have {self.input_size} features, got {input.shape[-1]}"
            )
        widths = [self.proj_size or self.hidden_size] + [self.hidden_size] * (self.mode == "LSTM")
        sizes = [(self._directions * self.num_layers, batch, width) for width in widths]
        if states is None:
            return [input.new_zeros(size) for size in sizes]
        if (given := [tuple(state.shape) for state in states]) != sizes:
            raise RuntimeError(f"the state must have sizes {sizes}, got {given}")
        return states

    def extra_repr(self) -> str:
        return _describe(
            self,
            proj_size=0,
            num_layers=1,
            bias=True,
            batch_first=False,
            dropout=0,
            bidirectional=False,
        )


def _reordered(states: list[Tensor], order: Tensor | None) -> list[Tensor]:
    return states if order is None else [state.index_select(1, order) for state in states]


class RNN(RNNBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        _check_nonlinearity(nonlinearity)
        mode = f"RNN_{nonlinearity.upper()}"
        super().__init__(mode, input_size, hidden_size, num_layers, *args, **kwargs)
        self.nonlinearity = nonlinearity


class LSTM(RNNBase):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("LSTM", *args, **kwargs)


class GRU(RNNBase):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("GRU", *args, **kwargs)


class RNNCellBase(Module):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool,
        num_chunks: int,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.bias = bias
        gates = num_chunks * hidden_size
        self.weight_ih = new_parameter((gates, input_size), device, dtype)
        self.weight_hh = new_parameter((gates, hidden_size), device, dtype)
        self.register_parameter("bias_ih", new_parameter(gates, device, dtype, bias))
        self.register_parameter("bias_hh", new_parameter(gates, device, dtype, bias))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        _reset_recurrent(self)

    def _run_cell(
        self, cell: Callable[..., Any], input: Tensor, hx: Any, paired: bool = False
    ) -> Any:
        def each(change: Callable[[Tensor], Tensor], state: Any) -> Any:
            return tuple(map(change, state)) if paired else change(state)

        check_rank(input, "the input", 1, 2)
        if hx is None:
            zeros = input.new_zeros((*input.shape[:-1], self.hidden_size))
            hx = (zeros, zeros) if paired else zeros
        for state in hx if paired else [hx]:
            check_rank(state, "the state", 1, 2)
        weights = (self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh)
        if input.dim() == 2:
            return cell(input, hx, *weights)
        batched = cell(input.unsqueeze(0), each(lambda x: x.unsqueeze(0), hx), *weights)
        return each(lambda x: x.squeeze(0), batched)

    def extra_repr(self) -> str:
        return _describe(self, bias=True)


class RNNCell(RNNCellBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        _check_nonlinearity(nonlinearity)
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return self._run_cell(getattr(trivet, f"rnn_{self.nonlinearity}_cell"), input, hx)

    def extra_repr(self) -> str:
        return _describe(self, bias=True, nonlinearity="tanh")


class LSTMCell(RNNCellBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, _GATES["LSTM"], device, dtype)

    def forward(
        self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        return self._run_cell(trivet.lstm_cell, input, hx, paired=True)


class GRUCell(RNNCellBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, _GATES["GRU"], device, dtype)

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return self._run_cell(trivet.gru_cell, input, hx)
