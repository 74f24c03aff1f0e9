"""Cells that hold other cells."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..cell import Cell


class _Container(Cell):
    def _put(self, key: str, cell: Cell) -> None:
        if not isinstance(cell, Cell):
            raise TypeError(f"{self.cls_name} holds cells, got {type(cell).__name__}")
        self.insert_child_to_cell(key, cell)
        if self._auto_prefix:
            cell.update_parameters_name(f"{self._prefix}{key}.")

    def __len__(self) -> int:
        return len(self._cells)


class _Sequence(_Container):
    def _key_at(self, index: int) -> str:
        if not -len(self) <= index < len(self):
            raise IndexError(f"{self.cls_name} has {len(self)} cells, got the index {index}")
        return list(self._cells)[index]

    def _refill(self, items: list[tuple[str, Cell]]) -> None:
        """Numbers the cells anew. Those that have names keep them."""
        self._cells.clear()
        for index, (key, cell) in enumerate(items):
            self._put(str(index) if key.isdigit() else key, cell)

    def __iter__(self) -> Iterator[Cell]:
        return iter(self._cells.values())

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return self._cells[self._key_at(index)]
        # A slice is a view, so the parameters keep the names that they have in the whole.
        part = SequentialCell() if isinstance(self, SequentialCell) else CellList()
        part._cells.update((str(i), cell) for i, cell in enumerate(list(self)[index]))
        return part

    def __setitem__(self, index: int, cell: Cell) -> None:
        self._put(self._key_at(index), cell)

    def __delitem__(self, index: int | slice) -> None:
        items = list(self._cells.items())
        del items[index]
        self._refill(items)

    def append(self, cell: Cell) -> None:
        self._put(str(len(self)), cell)


class SequentialCell(_Sequence):
    """Takes cells, a list of them, or a dict of them by name."""

    def __init__(self, *args: Any) -> None:
        super().__init__()
        cells = args[0] if len(args) == 1 and isinstance(args[0], (list, Mapping)) else args
        for key, cell in cells.items() if isinstance(cells, Mapping) else enumerate(cells):
            self._put(str(key), cell)

    @property
    def cell_list(self) -> list[Cell]:
        return list(self)

    def construct(self, input_data: Any) -> Any:
        for cell in self._cells.values():
            input_data = cell(input_data)
        return input_data


class CellList(_Sequence):
    def __init__(self, cells: Iterable[Cell] = (), *, auto_prefix: bool = True) -> None:
        super().__init__(auto_prefix)
        self.extend(cells)

    def extend(self, cells: Iterable[Cell]) -> CellList:
        for cell in list(cells):
            self.append(cell)
        return self

    __iadd__ = extend

    def insert(self, index: int, cell: Cell) -> None:
        self.append(cell)
        items = list(self._cells.items())
        items.insert(index, items.pop())
        self._refill(items)


class CellDict(_Container):
    def __init__(self, cells: Any = (), *, auto_prefix: bool = True) -> None:
        super().__init__(auto_prefix)
        self.update(cells)

    def __getitem__(self, key: str) -> Any:
        return self._cells[key]

    def __setitem__(self, key: str, cell: Cell) -> None:
        self._put(key, cell)

    def __delitem__(self, key: str) -> None:
        del self._cells[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    def update(self, cells: Any) -> None:
        for key, cell in dict(cells).items():
            self._put(key, cell)

    def clear(self) -> None:
        self._cells.clear()

    def pop(self, key: str) -> Any:
        return self._cells.pop(key)

    def keys(self) -> Any:
        return self._cells.keys()

    def values(self) -> Any:
        return self._cells.values()

    def items(self) -> Any:
        return self._cells.items()
