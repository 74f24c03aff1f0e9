"""From strings to token numbers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from .... import _lazy
from .. import _checks
from ..common.dtype import dtype_to_nptype, int32
from ._pipeline import Columns, Dataset

_UNKNOWN = -1


class Vocab:
    def __init__(self, ids: dict[str, int]) -> None:
        self._ids, self._tokens = dict(ids), {number: token for token, number in ids.items()}

    @classmethod
    def from_dict(cls, word_dict: dict[str, int]) -> Vocab:
        return cls(word_dict)

    @classmethod
    def from_list(
        cls, word_list: Sequence[str], special_tokens: Any = None, special_first: bool = True
    ) -> Vocab:
        special = special_tokens or []
        tokens = [*special, *word_list] if special_first else [*word_list, *special]
        if repeated := [token for token, count in Counter(tokens).items() if count > 1]:
            raise ValueError(f"a vocabulary's tokens must differ, got {repeated[0]!r} twice")
        return cls({token: number for number, token in enumerate(tokens)})

    @classmethod
    def from_dataset(
        cls,
        dataset: Dataset,
        columns: Columns | None = None,
        freq_range: tuple[int | None, int | None] | None = None,
        top_k: int | None = None,
        special_tokens: Any = None,
        special_first: bool = True,
    ) -> Vocab:
        """The most frequent token comes first, and ties are in alphabetical order."""
        rows = dataset.create_tuple_iterator(columns, num_epochs=1, output_numpy=True)
        counts = Counter(
            token for row in rows for column in row for token in column.ravel().tolist()
        )
        least, most = freq_range or (None, None)
        kept = [t for t, count in counts.items() if (least or 0) <= count <= (most or count)]
        kept.sort(key=lambda token: (-counts[token], token))
        return cls.from_list(kept[:top_k], special_tokens, special_first)

    def vocab(self) -> dict[str, int]:
        return dict(self._ids)

    def tokens_to_ids(self, tokens: Any) -> Any:
        ids = [self._ids.get(token, _UNKNOWN) for token in numpy.ravel(tokens).tolist()]
        return ids[0] if len(ids) == 1 else ids

    def ids_to_tokens(self, ids: Any) -> Any:
        tokens = [self._tokens.get(number, "") for number in numpy.ravel(ids).tolist()]
        return tokens[0] if len(tokens) == 1 else tokens


class PythonTokenizer:
    def __init__(self, tokenizer: Callable[[str], Sequence[str]]) -> None:
        self.tokenizer = tokenizer

    def __call__(self, text: Any) -> Any:
        return numpy.array(self.tokenizer(str(text)), str)


class WhitespaceTokenizer(PythonTokenizer):
    def __init__(self) -> None:
        super().__init__(str.split)


class UnicodeCharTokenizer(PythonTokenizer):
    def __init__(self) -> None:
        super().__init__(list)


class Truncate:
    def __init__(self, max_seq_len: int) -> None:
        self.max_seq_len = _checks.whole(max_seq_len, "max_seq_len")

    def __call__(self, tokens: Any) -> Any:
        return numpy.asarray(tokens)[..., : self.max_seq_len]


class AddToken:
    def __init__(self, token: str, begin: bool = True) -> None:
        self.token, self.begin = token, begin

    def __call__(self, tokens: Any) -> Any:
        added = numpy.full((*numpy.shape(tokens)[:-1], 1), self.token)
        return numpy.concatenate([added, tokens] if self.begin else [tokens, added], -1)


class ToNumber:
    def __init__(self, data_type: Any) -> None:
        self.data_type = dtype_to_nptype(data_type)

    def __call__(self, text: Any) -> Any:
        return numpy.asarray(text).astype(self.data_type)


class Lookup:
    def __init__(
        self, vocab: Vocab, unknown_token: str | None = None, data_type: Any = int32
    ) -> None:
        self._ids, self._dtype = vocab.vocab(), dtype_to_nptype(data_type)
        self._unknown_token = unknown_token

    def _id_of(self, token: str) -> int:
        known = token if token in self._ids else self._unknown_token
        if known is None or known not in self._ids:
            raise RuntimeError(f"Lookup: the vocabulary has no {token!r}, and no unknown_token")
        return self._ids[known]

    def __call__(self, tokens: Any) -> Any:
        ids = list(map(self._id_of, numpy.ravel(tokens).tolist()))
        return numpy.array(ids, self._dtype).reshape(numpy.shape(tokens))


__getattr__ = _lazy.importer(__name__, {})
