"""Aids for building networks."""

from contextlib import AbstractContextManager, nullcontext


def no_init_parameters() -> AbstractContextManager[None]:
    """Only a saving of time for networks that will be loaded, so they are initialized anyway."""
    return nullcontext()
