"""Tracing, and traced models in files. The files are MindIR: Trivet has no TorchScript."""

from typing import Final

from .._C import is_tracing
from .._model import TracerWarning
from . import annotations
from ._files import load, save
from ._modules import ScriptModule, TracedModule
from ._scripting import (
    Attribute,
    Future,
    _overload_method,
    _script_if_tracing,
    annotate,
    export,
    fork,
    freeze,
    ignore,
    interface,
    is_scripting,
    isinstance,
    optimize_for_inference,
    optimized_execution,
    script,
    script_if_tracing,
    script_method,
    unused,
    wait,
)
from ._tracing import trace, trace_module

RecursiveScriptModule = ScriptFunction = TracedModule

__all__ = [
    "Attribute",
    "Final",
    "Future",
    "RecursiveScriptModule",
    "ScriptFunction",
    "ScriptModule",
    "TracedModule",
    "TracerWarning",
    "_overload_method",
    "_script_if_tracing",
    "annotate",
    "annotations",
    "export",
    "fork",
    "freeze",
    "ignore",
    "interface",
    "is_scripting",
    "is_tracing",
    "isinstance",
    "load",
    "optimize_for_inference",
    "optimized_execution",
    "save",
    "script",
    "script_if_tracing",
    "script_method",
    "trace",
    "trace_module",
    "unused",
    "wait",
]
