"""Turns on the report of a fatal signal, which src/crash writes.

This runs at the start of every interpreter under `trivet run`, before Trivet itself is imported and
whether or not it ever is, so it imports next to nothing.
"""

import _signal  # type: ignore[import-not-found]
import _thread
import faulthandler
import os
import sys
from collections.abc import Callable
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, ModuleSpec
from types import MethodType, ModuleType
from typing import Any

NAME = "trivet._crash"
SWITCH_VARIABLE = "TRIVET_CRASH_REPORT"
# Prints the Python stack of every thread, for the report and for anyone who sends it.
STACK_SIGNAL = _signal.SIGRTMAX - 1


def _load(path: str) -> ModuleType:
    loader = ExtensionFileLoader(NAME, path)
    module = sys.modules[NAME] = loader.create_module(ModuleSpec(NAME, loader, origin=path))
    loader.exec_module(module)
    return module


def _give_new_threads_a_signal_stack(call_with_signal_stack: Callable[..., Any]) -> None:
    def wrap(start: Callable[..., Any]) -> Callable[..., Any]:
        def start_thread(function: Any, *arguments: Any, **options: Any) -> Any:
            if callable(function):
                function = MethodType(call_with_signal_stack, function)
            return start(function, *arguments, **options)

        return start_thread

    threading = sys.modules.get("threading")  # keeps its own references, once it is imported
    for name in ("start_new_thread", "start_joinable_thread"):
        for module, attribute in ((_thread, name), (threading, f"_{name}")):
            if hasattr(module, attribute):
                setattr(module, attribute, wrap(getattr(module, attribute)))


def install() -> None:
    path = os.path.join(os.path.dirname(__file__), f"_crash{EXTENSION_SUFFIXES[0]}")
    # A program may start a Python of another version, for which there is no such file.
    if NAME in sys.modules or os.environ.get(SWITCH_VARIABLE) == "0" or not os.path.exists(path):
        return
    crash = _load(path)
    faulthandler.register(STACK_SIGNAL, file=2, all_threads=True)
    crash.install(STACK_SIGNAL)
    _give_new_threads_a_signal_stack(crash.call_with_signal_stack)
    if core := sys.modules.get("trivet._C"):  # otherwise it does this when it is loaded
        core.join_crash_report()
