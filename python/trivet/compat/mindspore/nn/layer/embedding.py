"""Tables of vectors."""

from __future__ import annotations

from typing import Any

import trivet
from trivet import _C

from ...common.dtype import float32
from ..cell import Cell
from ._support import new_parameter


class Embedding(Cell):
    """`padding_idx` names a row that starts at zero, and is trained like any other."""

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        use_one_hot: bool = False,
        embedding_table: Any = "normal",
        dtype: Any = float32,
        padding_idx: int | None = None,
    ) -> None:
        super().__init__()
        self.vocab_size, self.embedding_size = vocab_size, embedding_size
        self.use_one_hot, self.dtype, self.padding_idx = use_one_hot, dtype, padding_idx
        self.embedding_table = new_parameter(embedding_table, (vocab_size, embedding_size), float32)
        if padding_idx is not None:
            if not 0 <= padding_idx < vocab_size:
                raise ValueError(f"padding_idx must be in [0, {vocab_size}), got {padding_idx}")
            trivet.Tensor.zero_(trivet.select(self.embedding_table, 0, padding_idx))

    def construct(self, ids: Any) -> Any:
        return _C.nn.embedding(ids, self.embedding_table)

    def extend_repr(self) -> str:
        return f"vocab_size={self.vocab_size}, embedding_size={self.embedding_size}"
