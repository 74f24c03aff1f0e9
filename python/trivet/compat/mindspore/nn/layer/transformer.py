"""Attention and the transformer."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import trivet
from trivet import _C

from ... import _checks
from ...common.dtype import float32
from ...common.initializer import initializer
from ..cell import Cell
from ._support import new_parameter
from .basic import Dense, Dropout
from .container import CellList
from .normalization import LayerNorm

_ACTIVATIONS = {"relu": _C.nn.relu, "gelu": _C.nn.gelu}


class MultiheadAttention(Cell):
    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        has_bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        dtype: Any = float32,
    ) -> None:
        super().__init__()
        self.num_heads = _checks.whole(num_heads, "num_heads")
        if embed_dim % num_heads:
            raise ValueError(f"num_heads={num_heads} must divide embed_dim={embed_dim}")
        self.embed_dim, self.kdim, self.vdim = embed_dim, kdim or embed_dim, vdim or embed_dim
        self.head_dim = embed_dim // num_heads
        self.dropout, self.add_zero_attn, self.batch_first = dropout, add_zero_attn, batch_first

        def optional(is_wanted: bool, init: str, *shape: int) -> Any:
            return new_parameter(init, shape, dtype) if is_wanted else None

        is_joint = self.kdim == self.vdim == embed_dim
        self.in_proj_weight = optional(is_joint, "xavier_uniform", 3 * embed_dim, embed_dim)
        self.q_proj_weight = optional(not is_joint, "xavier_uniform", embed_dim, embed_dim)
        self.k_proj_weight = optional(not is_joint, "xavier_uniform", embed_dim, self.kdim)
        self.v_proj_weight = optional(not is_joint, "xavier_uniform", embed_dim, self.vdim)
        self.in_proj_bias = optional(has_bias, "zeros", 3 * embed_dim)
        self.out_proj = Dense(embed_dim, embed_dim, has_bias=has_bias, dtype=dtype)
        self.bias_k = optional(add_bias_kv, "xavier_normal", 1, 1, embed_dim)
        self.bias_v = optional(add_bias_kv, "xavier_normal", 1, 1, embed_dim)

    def construct(
        self,
        query: Any,
        key: Any,
        value: Any,
        key_padding_mask: Any = None,
        need_weights: bool = True,
        attn_mask: Any = None,
        average_attn_weights: bool = True,
    ) -> tuple[Any, ...]:
        """Returns the output and the attention weights, or a tuple of the output alone."""
        inputs = [query, key, value]
        if swaps := self.batch_first and query.ndim == 3:
            # Inputs that are one tensor stay one, so that they share a projection.
            swapped = {id(x): trivet.transpose(x, 0, 1) for x in inputs}
            inputs = [swapped[id(x)] for x in inputs]
        attend: Any = _C.nn.multi_head_attention_forward
        output, weights = attend(
            *inputs,
            *(self.embed_dim, self.num_heads, self.in_proj_weight, self.in_proj_bias),
            *(self.bias_k, self.bias_v, self.add_zero_attn, self.dropout),
            *(self.out_proj.weight, self.out_proj.bias, self.training),
            *(key_padding_mask, need_weights, attn_mask, self.in_proj_weight is None),
            *(self.q_proj_weight, self.k_proj_weight, self.v_proj_weight),
            average_attn_weights=average_attn_weights,
        )
        output = trivet.transpose(output, 0, 1) if swaps else output
        return (output, weights) if need_weights else (output,)


class _Layer(Cell):
    """Residual blocks, each with a norm and a dropout: the attentions, then a feed-forward one."""

    _attentions: tuple[str, ...]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Any = "relu",
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        dtype: Any = float32,
    ) -> None:
        super().__init__()
        for name in self._attentions:
            options: dict[str, Any] = {"batch_first": batch_first, "dtype": dtype}
            setattr(self, name, MultiheadAttention(d_model, nhead, dropout, **options))
        self.dense1 = Dense(d_model, dim_feedforward, dtype=dtype)
        self.dropout = Dropout(p=dropout)
        self.dense2 = Dense(dim_feedforward, d_model, dtype=dtype)
        for block in range(1, len(self._attentions) + 2):
            setattr(self, f"norm{block}", LayerNorm([d_model], epsilon=layer_norm_eps, dtype=dtype))
            setattr(self, f"dropout{block}", Dropout(p=dropout))
        if isinstance(activation, str):
            activation = _ACTIVATIONS[_checks.one_of(activation, "activation", _ACTIVATIONS)]
        self.activation, self.norm_first = activation, norm_first

    def _residual(self, block: int, x: Any, branch: Callable[[Any], Any]) -> Any:
        norm, dropout = getattr(self, f"norm{block}"), getattr(self, f"dropout{block}")
        return x + dropout(branch(norm(x))) if self.norm_first else norm(x + dropout(branch(x)))

    def _attend_to_itself(self, x: Any, mask: Any, padding: Any) -> Any:
        return self._residual(1, x, lambda y: self.self_attn(y, y, y, padding, False, mask)[0])

    def _feed_forward(self, x: Any) -> Any:
        return self.dense2(self.dropout(self.activation(self.dense1(x))))


class TransformerEncoderLayer(_Layer):
    _attentions = ("self_attn",)

    def construct(self, src: Any, src_mask: Any = None, src_key_padding_mask: Any = None) -> Any:
        x = self._attend_to_itself(src, src_mask, src_key_padding_mask)
        return self._residual(2, x, self._feed_forward)


class TransformerDecoderLayer(_Layer):
    _attentions = ("self_attn", "multihead_attn")

    def construct(
        self,
        tgt: Any,
        memory: Any,
        tgt_mask: Any = None,
        memory_mask: Any = None,
        tgt_key_padding_mask: Any = None,
        memory_key_padding_mask: Any = None,
    ) -> Any:
        def recall(x: Any) -> Any:
            masks = (memory_key_padding_mask, False, memory_mask)
            return self.multihead_attn(x, memory, memory, *masks)[0]

        x = self._attend_to_itself(tgt, tgt_mask, tgt_key_padding_mask)
        return self._residual(3, self._residual(2, x, recall), self._feed_forward)


class _Stack(Cell):
    def __init__(self, layer: Cell, num_layers: int, norm: Cell | None) -> None:
        super().__init__()
        self.layers = CellList(copy.deepcopy(layer) for _ in range(num_layers))
        self.num_layers, self.norm = num_layers, norm

    def _through_layers(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        for layer in self.layers:
            x = layer(x, *args, **kwargs)
        return x if self.norm is None else self.norm(x)


class TransformerEncoder(_Stack):
    def __init__(self, encoder_layer: Cell, num_layers: int, norm: Cell | None = None) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def construct(self, src: Any, *args: Any, **kwargs: Any) -> Any:
        """Takes what its layers take."""
        return self._through_layers(src, *args, **kwargs)


class TransformerDecoder(_Stack):
    def __init__(self, decoder_layer: Cell, num_layers: int, norm: Cell | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def construct(self, tgt: Any, *args: Any, **kwargs: Any) -> Any:
        """Takes what its layers take."""
        return self._through_layers(tgt, *args, **kwargs)


class Transformer(Cell):
    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Any = "relu",
        custom_encoder: Cell | None = None,
        custom_decoder: Cell | None = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        dtype: Any = float32,
    ) -> None:
        super().__init__()
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first

        def stack(kind: Any, layer: Any, count: int) -> Any:
            sizes = (d_model, nhead, dim_feedforward)
            settings = (dropout, activation, layer_norm_eps, batch_first, norm_first, dtype)
            norm = LayerNorm([d_model], epsilon=layer_norm_eps, dtype=dtype)
            return kind(layer(*sizes, *settings), count, norm)

        self.encoder = custom_encoder or stack(
            TransformerEncoder, TransformerEncoderLayer, num_encoder_layers
        )
        self.decoder = custom_decoder or stack(
            TransformerDecoder, TransformerDecoderLayer, num_decoder_layers
        )
        for matrix in self.get_parameters():
            if matrix.ndim > 1:
                matrix.set_data(initializer("xavier_uniform", matrix.shape, matrix.dtype))

    def construct(
        self,
        src: Any,
        tgt: Any,
        src_mask: Any = None,
        tgt_mask: Any = None,
        memory_mask: Any = None,
        src_key_padding_mask: Any = None,
        tgt_key_padding_mask: Any = None,
        memory_key_padding_mask: Any = None,
    ) -> Any:
        memory = self.encoder(src, src_mask, src_key_padding_mask)
        masks = (tgt_mask, memory_mask, tgt_key_padding_mask, memory_key_padding_mask)
        return self.decoder(tgt, memory, *masks)
