"""Interleaving of groups of channels."""

from __future__ import annotations

from trivet import Tensor

from .. import functional as F
from .module import Module
from .utils import settings


class ChannelShuffle(Module):
    def __init__(self, groups: int) -> None:
        super().__init__()
        self.groups = groups

    def forward(self, input: Tensor) -> Tensor:
        return F.channel_shuffle(input, self.groups)

    def extra_repr(self) -> str:
        return settings(self, "groups")
