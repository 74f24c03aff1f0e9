"""Recurrent layers and their single steps."""

from __future__ import annotations

import itertools
from typing import Any

import trivet
from trivet.nn.utils import rnn as packing

from ... import _checks
from ...common.dtype import float32
from ...common.parameter import ParameterTuple
from ...common.tensor import Tensor
from ..cell import Cell
from ._support import new_parameter, or_default


def _plain_op(nonlinearity: str) -> str:
    return "rnn_" + _checks.one_of(nonlinearity, "nonlinearity", ("tanh", "relu"))


class _Recurrent(Cell):
    _op: str
    _gates: int

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        has_bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        dtype: Any = float32,
    ) -> None:
        super().__init__()
        self.input_size = _checks.whole(input_size, f"{self.cls_name}: input_size")
        self.hidden_size = _checks.whole(hidden_size, f"{self.cls_name}: hidden_size")
        self.num_layers = _checks.whole(num_layers, f"{self.cls_name}: num_layers")
        self.dropout = _checks.fraction(dropout, f"{self.cls_name}: dropout")
        self.has_bias, self.batch_first, self.bidirectional = has_bias, batch_first, bidirectional

        suffixes = ("", "_reverse")[: 1 + bidirectional]
        runs = list(itertools.product(range(num_layers), suffixes))
        init, rows = or_default(None, hidden_size), self._gates * hidden_size

        def for_each_run(name: str, first: tuple[int, ...], later: tuple[int, ...]) -> Any:
            return ParameterTuple(
                new_parameter(init, later if layer else first, dtype, f"{name}_l{layer}{suffix}")
                for layer, suffix in runs
            )

        stacked = hidden_size * len(suffixes)
        self.w_ih_list = for_each_run("weight_ih", (rows, input_size), (rows, stacked))
        self.w_hh_list = for_each_run("weight_hh", (rows, hidden_size), (rows, hidden_size))
        self.b_ih_list = for_each_run("bias_ih", (rows,), (rows,)) if has_bias else ()
        self.b_hh_list = for_each_run("bias_hh", (rows,), (rows,)) if has_bias else ()

    def construct(self, x: Any, hx: Any = None, seq_length: Any = None) -> Any:
        if x.ndim != 3:
            raise ValueError(f"{self.cls_name}: the input must have 3 dims, got shape {x.shape}")
        is_lstm = self._op == "lstm"
        if hx is None:
            shape = (len(self.w_ih_list), x.shape[int(not self.batch_first)], self.hidden_size)
            zeros = trivet.zeros(shape, dtype=x.dtype, device=x.device)
            hx = (zeros, zeros) if is_lstm else zeros
        states = list(hx) if is_lstm else [hx]
        if seq_length is None:
            output, *states = self._run_op([x], states, self.batch_first)
        else:
            output, *states = self._run_packed(x, states, seq_length)
        return output, tuple(states) if is_lstm else states[0]

    def _run_op(self, inputs: list[Any], states: list[Any], *layout: bool) -> Any:
        lists = filter(None, (self.w_ih_list, self.w_hh_list, self.b_ih_list, self.b_hh_list))
        weights = [each.to(inputs[0].dtype) for run in zip(*lists, strict=True) for each in run]
        settings = (self.has_bias, self.num_layers, self.dropout, self.training, self.bidirectional)
        hx = states if self._op == "lstm" else states[0]
        return getattr(trivet, self._op)(*inputs, hx, weights, *settings, *layout)

    def _run_packed(self, x: Any, states: list[Any], lengths: Any) -> list[Any]:
        """A sequence's outputs are zero beyond its length, and its last state is from there."""
        plain = x.as_subclass(trivet.Tensor)
        packed = packing.pack_padded_sequence(plain, lengths.tolist(), self.batch_first, False)
        order, restored = packed.sorted_indices, packed.unsorted_indices
        assert order is not None and restored is not None
        states = [trivet.index_select(state, 1, order) for state in states]
        data, *states = self._run_op([packed.data, packed.batch_sizes], states)
        packed = packed._replace(data=data.as_subclass(trivet.Tensor))
        steps = x.shape[int(self.batch_first)]
        output, _ = packing.pad_packed_sequence(packed, self.batch_first, total_length=steps)
        states = [trivet.index_select(state, 1, restored) for state in states]
        return [output.as_subclass(Tensor), *states]


class LSTM(_Recurrent):
    _op, _gates = "lstm", 4


class GRU(_Recurrent):
    _op, _gates = "gru", 3


class RNN(_Recurrent):
    _gates = 1

    def __init__(self, *args: Any, nonlinearity: str = "tanh", **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._op = _plain_op(nonlinearity)


class _Step(Cell):
    _op: str
    _gates: int

    def __init__(
        self, input_size: int, hidden_size: int, has_bias: bool = True, dtype: Any = float32
    ) -> None:
        super().__init__()
        self.input_size = _checks.whole(input_size, f"{self.cls_name}: input_size")
        self.hidden_size = _checks.whole(hidden_size, f"{self.cls_name}: hidden_size")
        self.has_bias = has_bias
        init, rows = or_default(None, hidden_size), self._gates * hidden_size
        self.weight_ih = new_parameter(init, (rows, input_size), dtype)
        self.weight_hh = new_parameter(init, (rows, hidden_size), dtype)
        self.bias_ih = new_parameter(init, rows, dtype) if has_bias else None
        self.bias_hh = new_parameter(init, rows, dtype) if has_bias else None

    def construct(self, x: Any, hx: Any) -> Any:
        weights = (self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh)
        return getattr(trivet, f"{self._op}_cell")(x, hx, *weights)


class LSTMCell(_Step):
    _op, _gates = "lstm", 4


class GRUCell(_Step):
    _op, _gates = "gru", 3


class RNNCell(_Step):
    _gates = 1

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        has_bias: bool = True,
        nonlinearity: str = "tanh",
        dtype: Any = float32,
    ) -> None:
        super().__init__(input_size, hidden_size, has_bias, dtype)
        self._op = _plain_op(nonlinearity)
