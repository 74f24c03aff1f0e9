"""The names with which programs annotate types for TorchScript."""

from typing import Any, Dict, List, Optional, Tuple  # noqa: F401, UP035


class _NumberOrList:
    def __class_getitem__(cls, item: Any) -> Any:
        return item | list[item]


BroadcastingList1 = BroadcastingList2 = BroadcastingList3 = _NumberOrList
